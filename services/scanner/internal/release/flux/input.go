package flux

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Input is a ConfigMap or a Secret, as far as it is known.
type Input struct {
	// Object is the thing itself, or what makes it.
	Object *Object
	// Data has nil for a key whose value is not known.
	Data map[string]*yamltree.Node
	// IsOpen is true if it may have other keys too.
	IsOpen bool
	// Why completes "it is ..." about whatever is not known.
	Why string
	// IsSecret is true if its values must not leave the scanner.
	IsSecret bool
	// IsLive is true if the cluster has said all this, and IsAbsent if it has said that there is none.
	IsLive, IsAbsent bool
}

// Input returns a ConfigMap or a Secret for one use, or nil if there is no trace of it. What git
// has in the clear comes first, as the cluster is about to get that; then what the cluster has.
func (c *Cluster) Input(id ID, use pawlv1.KeyUse) *Input {
	known := c.inputInGit(id)
	isClear := known != nil && !known.IsOpen && !slices.Contains(slices.Collect(maps.Values(known.Data)), nil) && known.Object.LeftAlone() == ""
	if o := c.assumed.Find(id); o != nil {
		known = readInput(o)
		isClear = false
	}
	if live, presence := c.Live.input(id, use); known == nil || !isClear && presence == pawlv1.Presence_PRESENCE_PRESENT {
		return live
	}
	return known
}

func (c *Cluster) inputInGit(id ID) *Input {
	made := c.madeInput(id)
	o := c.Find(id)
	if o == nil {
		return made
	}
	input := readInput(o)
	if made != nil {
		maps.Copy(input.Data, made.Data)
		input.IsOpen = input.IsOpen || made.IsOpen
		input.Why = made.Why
	} else if id.Kind == Secret && len(input.Data) == 0 && !input.IsOpen {
		input.IsOpen = true
		input.Why = "empty in git, so something else must fill it"
	}
	return input
}

// madeInput returns a Secret that a controller makes or adds to.
func (c *Cluster) madeInput(id ID) *Input {
	if id.Kind != Secret {
		return nil
	}
	find := func(kind Kind, name func(*Object) string) *Object {
		return c.search(kind, func(o *Object) bool { return name(o) == id.Name && sameNamespace(o.ID.Namespace, id.Namespace) })
	}
	if o := find(sealedSecret, func(o *Object) string { return o.ID.Name }); o != nil {
		keys := append(o.Spec("encryptedData").Keys(), o.Spec("template", "data").Keys()...)
		return unknownInput(o, "a SealedSecret", keys, len(keys) == 0)
	}
	if o := find(externalSecret, func(o *Object) string { return cmp.Or(o.Spec().Text("target", "name"), o.ID.Name) }); o != nil {
		keys := o.Spec("target", "template", "data").Keys()
		for _, entry := range o.Spec().List("data") {
			keys = append(keys, entry.Text("secretKey"))
		}
		isOpen := o.Spec("dataFrom") != nil || o.Spec("target", "template", "templateFrom") != nil || o.Spec().Text("target", "creationPolicy") == "Merge"
		return unknownInput(o, "made by an ExternalSecret", keys, isOpen)
	}
	if o := find(terraform, func(o *Object) string { return o.Spec().Text("writeOutputsToSecret", "name") }); o != nil {
		return unknownInput(o, "made by Terraform", nil, true)
	}
	return nil
}

func unknownInput(maker *Object, why string, keys []string, isOpen bool) *Input {
	input := &Input{Object: maker, Data: map[string]*yamltree.Node{}, IsOpen: isOpen, Why: why, IsSecret: true}
	for _, key := range keys {
		input.Data[key] = nil
	}
	return input
}

// IsEncrypted reports whether there is something of SOPS's in a text.
func IsEncrypted(text string) bool { return strings.Contains(text, "ENC[AES256_GCM,") }

func readInput(o *Object) *Input {
	input := &Input{Object: o, Data: map[string]*yamltree.Node{}}
	input.IsSecret = o.ID.Kind == Secret && !o.IsPlain()
	for _, key := range o.Get("data").Keys() {
		if value := o.Get("data").Field(key); o.ID.Kind == Secret && !IsEncrypted(value.Value) {
			input.set(key, decode(value))
		} else {
			input.set(key, value)
		}
	}
	if o.ID.Kind == Secret {
		for _, key := range o.Get("stringData").Keys() {
			input.set(key, o.Get("stringData").Field(key))
		}
	}
	return input
}

func (input *Input) set(key string, value *yamltree.Node) {
	input.Data[key] = nil
	switch {
	case key == kustomize.Unreadable:
		delete(input.Data, key)
		input.IsOpen = true
		input.Why = "generated from a file that cannot be read"
	case value == nil:
		input.Why = "not valid base64"
	case value.Value == kustomize.Unreadable:
		input.Why = "generated from a file that cannot be read"
	case IsEncrypted(value.Value):
		input.Why = "encrypted with SOPS"
	case value.Kind == yamltree.Null:
		input.Data[key] = &yamltree.Node{Kind: yamltree.String, Marked: origin.Markers(value.Marked)}
	default:
		input.Data[key] = value
	}
}

// decode returns nil for what is not base64. A generator has encoded the traced copy too.
func decode(value *yamltree.Node) *yamltree.Node {
	decoded, err := base64.StdEncoding.DecodeString(value.Text())
	if err != nil {
		return nil
	}
	text := yamltree.NewString(string(decoded))
	if traced, err := base64.StdEncoding.DecodeString(value.Marked); err == nil {
		text.Marked = string(traced)
	} else {
		text.Marked = text.Value + origin.Markers(value.Marked)
	}
	return text
}
