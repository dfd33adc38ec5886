package gitops

import (
	"cmp"
	"encoding/base64"
	"maps"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Input is a ConfigMap or a Secret that supplies values or variables, as far as its content is known.
type Input struct {
	// Object is the ConfigMap or Secret, or else the object from which a controller makes it.
	Object *Object
	// Data has nil for a key whose value is not known.
	Data map[string]*yamltree.Node
	// MayHaveMoreKeys is true if Data may be incomplete.
	MayHaveMoreKeys bool
	// WhyUnknown explains the unknown keys or values. It completes the sentence "it is ...".
	WhyUnknown string
	// IsSecret is true if the values must not leave the scanner.
	IsSecret bool
	// IsLive is true if the input is as the cluster reported it.
	IsLive bool
	// IsAbsent is true if the cluster has reported that the input does not exist.
	IsAbsent bool
}

// Lookup returns a key's content, which is nil if only the key is known. It also recognises a masked key, because
// a cluster masks the keys of a Secret that nothing in the cluster uses yet.
func (in *Input) Lookup(key string) (content *yamltree.Node, exists bool) {
	if content, exists := in.Data[key]; exists {
		return content, true
	}
	for stored := range in.Data {
		if secretkey.Same(stored, key) {
			return nil, true
		}
	}
	return nil, false
}

// Input returns a ConfigMap or a Secret for one kind of use, or nil if nothing is known of it. An input that git has
// in clear text comes first, because the cluster is about to get that. Next is what the cluster has reported.
func (c *Cluster) Input(id ID, use pawlv1.KeyUse) *Input {
	known := c.inputOrOriginal(id, use)
	gitDecides := known != nil && known.isFullyKnown() && known.Object.SkipMarker() == ""
	if assumed := c.assumed.Find(id); assumed != nil {
		known = readInput(assumed)
		gitDecides = false
	}
	live, presence := c.Live.input(id, use)
	clusterDecides := !gitDecides && presence == pawlv1.Presence_PRESENCE_PRESENT
	if known == nil || clusterDecides {
		return live
	}
	return known
}

func (in *Input) isFullyKnown() bool {
	for _, value := range in.Data {
		if value == nil {
			return false
		}
	}
	return !in.MayHaveMoreKeys
}

func (c *Cluster) inputInGit(id ID) *Input {
	generated := c.generatedSecret(id)
	o := c.Find(id)
	if o == nil {
		return generated
	}
	input := readInput(o)
	if generated != nil {
		maps.Copy(input.Data, generated.Data)
		input.MayHaveMoreKeys = input.MayHaveMoreKeys || generated.MayHaveMoreKeys
		input.WhyUnknown = generated.WhyUnknown
	} else if id.Kind == Secret && len(input.Data) == 0 && !input.MayHaveMoreKeys {
		input.MayHaveMoreKeys = true
		input.WhyUnknown = "empty in git, so something else must fill it"
	}
	return input
}

// generatedSecret returns a Secret that a controller makes or adds to, or nil.
func (c *Cluster) generatedSecret(id ID) *Input {
	if id.Kind != Secret {
		return nil
	}
	generates := func(o *Object) bool {
		return generatedSecretName(o) == id.Name && namespacesMatch(o.ID.Namespace, id.Namespace)
	}
	if o := c.findFunc(sealedSecret, generates); o != nil {
		keys := append(o.Spec("encryptedData").Keys(), o.Spec("template", "data").Keys()...)
		input := unreadableSecret(o, "a SealedSecret", keys)
		input.MayHaveMoreKeys = len(keys) == 0
		return input
	}
	if o := c.findFunc(externalSecret, generates); o != nil {
		keys := o.Spec("target", "template", "data").Keys()
		for _, entry := range o.Spec().List("data") {
			keys = append(keys, entry.Text("secretKey"))
		}
		input := unreadableSecret(o, "made by an ExternalSecret", keys)
		input.MayHaveMoreKeys = o.Spec("dataFrom") != nil ||
			o.Spec("target", "template", "templateFrom") != nil ||
			o.Spec().Text("target", "creationPolicy") == "Merge"
		return input
	}
	if o := c.findFunc(terraform, generates); o != nil {
		input := unreadableSecret(o, "made by Terraform", nil)
		input.MayHaveMoreKeys = true
		return input
	}
	return nil
}

// generatedSecretName returns the name of the Secret that a SealedSecret, an ExternalSecret or a Terraform makes.
func generatedSecretName(generator *Object) string {
	switch generator.ID.Kind {
	case externalSecret:
		return cmp.Or(generator.Spec().Text("target", "name"), generator.ID.Name)
	case terraform:
		return generator.Spec().Text("writeOutputsToSecret", "name")
	default:
		return generator.ID.Name
	}
}

// unreadableSecret returns a Secret of which only the keys are known.
func unreadableSecret(generator *Object, whyUnknown string, keys []string) *Input {
	input := &Input{Object: generator, Data: map[string]*yamltree.Node{}, WhyUnknown: whyUnknown, IsSecret: true}
	for _, key := range keys {
		input.Data[key] = nil
	}
	return input
}

// IsEncrypted reports whether a text contains a value that SOPS has encrypted.
func IsEncrypted(text string) bool { return strings.Contains(text, "ENC[AES256_GCM,") }

func readInput(o *Object) *Input {
	isSecret := o.ID.Kind == Secret
	input := &Input{Object: o, Data: map[string]*yamltree.Node{}, IsSecret: isSecret && !o.IsPlain()}
	for _, key := range o.Get("data").Keys() {
		value := o.Get("data").Field(key)
		if isSecret && !IsEncrypted(value.Value) {
			value = decodeBase64(value)
		}
		input.set(key, value)
	}
	if isSecret {
		for _, key := range o.Get("stringData").Keys() {
			input.set(key, o.Get("stringData").Field(key))
		}
	}
	return input
}

// set records a key, with its value if that is readable. A nil value stands for invalid base64.
func (in *Input) set(key string, value *yamltree.Node) {
	in.Data[key] = nil
	switch {
	case key == kustomize.Unreadable:
		delete(in.Data, key)
		in.MayHaveMoreKeys = true
		in.WhyUnknown = "generated from a file that cannot be read"
	case value == nil:
		in.WhyUnknown = "not valid base64"
	case value.Value == kustomize.Unreadable:
		in.WhyUnknown = "generated from a file that cannot be read"
	case IsEncrypted(value.Value):
		in.WhyUnknown = "encrypted with SOPS"
	case value.Kind == yamltree.Null:
		in.Data[key] = &yamltree.Node{Kind: yamltree.String, Marked: origin.Markers(value.Marked)}
	default:
		in.Data[key] = value
	}
}

// decodeBase64 returns nil for invalid base64. If a secretGenerator encoded the value, it encoded the traced copy too.
func decodeBase64(value *yamltree.Node) *yamltree.Node {
	content, err := base64.StdEncoding.DecodeString(value.Text())
	if err != nil {
		return nil
	}
	decoded := yamltree.NewString(string(content))
	if traced, err := base64.StdEncoding.DecodeString(value.Marked); err == nil {
		decoded.Marked = string(traced)
	} else {
		decoded.Marked = decoded.Value + origin.Markers(value.Marked)
	}
	return decoded
}
