package cluster

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// input is a ConfigMap or a Secret that a HelmRelease or a Kustomization refers to.
type input struct {
	snapshot snapshot
	// needs are the keys that HelmReleases take values from.
	needs []values.InputKey
	// holdsVariables is true if a Kustomization takes all the keys as variables.
	holdsVariables bool
}

// object returns the ConfigMap or Secret. It returns nil if the object is absent or forbidden, or if in is nil.
func (in *input) object() *object {
	if in == nil || len(in.snapshot.objects) == 0 {
		return nil
	}
	return in.snapshot.objects[0]
}

// revision returns a text that changes whenever the input does.
func (in *input) revision() string {
	if o := in.object(); o != nil {
		return o.meta.GetResourceVersion()
	}
	return "absent"
}

// usesOf returns the ways in which a key is used, sorted and without repeats.
func (in *input) usesOf(key string) []pawlv1.KeyUse {
	var uses []pawlv1.KeyUse
	for _, need := range in.needs {
		if need.Key == key {
			uses = append(uses, need.Use)
		}
	}
	if in.holdsVariables {
		uses = append(uses, pawlv1.KeyUse_KEY_USE_VARIABLE)
	}
	return lists.Set(uses)
}

// findInputs records and returns the inputs that the objects refer to. The caller fills in each input's snapshot.
func (c *collector) findInputs() map[gitops.ID]*input {
	for _, release := range c.objectsOfKind(gitops.HelmRelease) {
		for _, need := range values.InputKeys(release.Object, c.valueOptions) {
			if in := c.ensureInput(need.ID); in != nil {
				in.needs = append(in.needs, need)
			}
		}
	}
	for _, kustomization := range c.objectsOfKind(gitops.Kustomization) {
		for _, reference := range kustomization.substituteFrom() {
			id := gitops.ID{
				Kind:      gitops.Kind(reference.Text("kind")),
				Namespace: kustomization.ID.Namespace,
				Name:      reference.Text("name"),
			}
			if in := c.ensureInput(id); in != nil {
				in.holdsVariables = true
			}
		}
	}
	return c.inputs
}

// ensureInput returns the input with an id, and adds it if it is new. It returns nil for an id that no input can have.
func (c *collector) ensureInput(id gitops.ID) *input {
	if inputResources[id.Kind] == "" || id.Name == "" {
		return nil
	}
	if c.inputs[id] == nil {
		c.inputs[id] = &input{}
	}
	return c.inputs[id]
}

// describeInput returns an input as it is reported: with a text for each use of each key, and no other texts. For a
// Secret the text is a stand-in, which is safe for that one use only. For example, the stand-in for a values file shows
// the keys inside the file, and for a key that is used as a single value those would be the secret itself.
func (c *collector) describeInput(id gitops.ID) *pawlv1.LiveInput {
	in := c.inputs[id]
	described := &pawlv1.LiveInput{Kind: string(id.Kind), Namespace: id.Namespace, Name: id.Name}
	o := in.object()
	if o == nil {
		described.Presence = pawlv1.Presence_PRESENCE_ABSENT
		if in.snapshot.isForbidden {
			described.Presence = pawlv1.Presence_PRESENCE_FORBIDDEN
		}
		return described
	}
	isSecret := !o.IsPlain() && (id.Kind == gitops.Secret || c.mayHoldSecrets(o))
	masker := c.valueOptions.Masker
	described.Presence = pawlv1.Presence_PRESENCE_PRESENT
	described.Secret = isSecret
	described.Keys = o.Get("data").Keys()
	for i, key := range described.GetKeys() {
		uses := in.usesOf(key)
		if len(uses) == 0 && isSecret {
			described.Keys[i] = masker.MaskKey(key)
		}
		for _, use := range uses {
			value := o.dataValue(key)
			if isSecret {
				value = values.StandIn(value, use, masker)
			}
			described.Texts = append(described.Texts, &pawlv1.LiveText{Key: key, Use: use, Text: []byte(value)})
		}
	}
	slices.Sort(described.Keys)
	return described
}
