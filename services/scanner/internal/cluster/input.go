package cluster

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// input is a ConfigMap or a Secret that something refers to.
type input struct {
	listing
	needs []values.Need
	// isVariables is true if a Kustomization takes all its keys.
	isVariables bool
}

// object returns nil if there is none to be had.
func (in *input) object() *item {
	if in == nil || len(in.items) == 0 {
		return nil
	}
	return in.items[0]
}

func (in *input) revision() string {
	if o := in.object(); o != nil {
		return o.meta.GetResourceVersion()
	}
	return "absent"
}

func (i *item) text(key string) string {
	if i.ID.Kind != flux.Secret {
		return i.Text("data", key)
	}
	decoded, _ := base64.StdEncoding.DecodeString(i.Text("data", key)) // the API server has encoded it
	return string(decoded)
}

func (c *census) referredInputs() map[flux.ID]*input {
	refer := func(id flux.ID) *input {
		if inputKinds[id.Kind] == "" || id.Name == "" {
			return &input{}
		}
		c.inputs[id] = cmp.Or(c.inputs[id], &input{})
		return c.inputs[id]
	}
	for _, release := range c.all(flux.HelmRelease) {
		for _, need := range values.Needs(release.Object, c.Options) {
			in := refer(need.ID)
			in.needs = append(in.needs, need)
		}
	}
	for _, owner := range c.all(flux.Kustomization) {
		for _, reference := range owner.Spec().List("postBuild", "substituteFrom") {
			refer(flux.ID{Kind: flux.Kind(reference.Text("kind")), Namespace: owner.ID.Namespace, Name: reference.Text("name")}).isVariables = true
		}
	}
	return c.inputs
}

// describeInput has only the keys' texts that are used. A stand-in shows the keys inside a text, which for another use would be the value itself.
func (c *census) describeInput(id flux.ID) *pawlv1.LiveInput {
	in := c.inputs[id]
	described := &pawlv1.LiveInput{Kind: string(id.Kind), Namespace: id.Namespace, Name: id.Name, Presence: pawlv1.Presence_PRESENCE_ABSENT}
	o := in.object()
	if o == nil {
		if in.isForbidden {
			described.Presence = pawlv1.Presence_PRESENCE_FORBIDDEN
		}
		return described
	}
	described.Presence = pawlv1.Presence_PRESENCE_PRESENT
	described.Keys = o.Get("data").Keys()
	described.Secret = !o.IsPlain() && (id.Kind == flux.Secret || c.mayHoldSecrets(o))
	for i, key := range described.GetKeys() {
		var uses []pawlv1.KeyUse
		for _, need := range in.needs {
			if need.Key == key {
				uses = append(uses, need.Use)
			}
		}
		if in.isVariables {
			uses = append(uses, pawlv1.KeyUse_KEY_USE_VARIABLE)
		}
		if len(uses) == 0 && described.GetSecret() {
			described.Keys[i] = c.Masker.MaskKey(key)
		}
		for _, use := range lists.Set(uses) {
			text := o.text(key)
			if described.GetSecret() {
				text = values.StandIn(text, use, c.Masker)
			}
			described.Texts = append(described.Texts, &pawlv1.LiveText{Key: key, Use: use, Text: []byte(text)})
		}
	}
	slices.Sort(described.Keys)
	return described
}

// mayHoldSecrets is true of what a Kustomization has decrypted or filled in from a Secret, or may have.
func (c *census) mayHoldSecrets(o *item) bool {
	labels := o.meta.GetLabels()
	id := flux.ID{Kind: flux.Kustomization, Namespace: labels[kubeclient.KustomizeGroup+"/namespace"], Name: labels[kubeclient.KustomizeGroup+"/name"]}
	owner := c.found[id]
	if owner == nil {
		return id.Name != ""
	}
	return owner.Spec("decryption") != nil ||
		slices.ContainsFunc(owner.Spec().List("postBuild", "substituteFrom"), func(n *yamltree.Node) bool { return n.Text("kind") == string(flux.Secret) })
}

// shortestSecret keeps values such as "1" and "true" from hiding every version that they are a part of.
const shortestSecret = 8

func (c *census) secretVariables() (secrets []string) {
	for id, in := range c.inputs {
		if o := in.object(); o != nil && in.isVariables && id.Kind == flux.Secret && !o.IsPlain() {
			secrets = append(secrets, lists.Map(o.Get("data").Keys(), func(key string) string { return strings.ReplaceAll(o.text(key), "\n", "") })...)
		}
	}
	return slices.DeleteFunc(secrets, func(value string) bool { return value == "" })
}

// holdsSecret is for versions and tags, which are otherwise reported as they are. It would not do for
// objects' names: a Secret often holds a user name that is its application's too.
func (c *census) holdsSecret(texts ...string) bool {
	return slices.ContainsFunc(c.secrets, func(secret string) bool {
		return len(secret) >= shortestSecret &&
			slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, secret) })
	})
}

// isSecretVersion reports whether a version or a tag holds a Secret's variable, or is all of one however short.
func (c *census) isSecretVersion(version string) bool {
	return c.holdsSecret(version) || slices.Contains(c.secrets, version)
}
