package cluster

import (
	"maps"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// minSecretLength keeps short values, such as "1" and "true", from hiding every version that contains them.
const minSecretLength = 8

// secretValues are the values of the variables that come from Secrets. Flux may have put them in any field.
//
// They are checked against versions and tags, which are otherwise reported as they are. They are not checked against
// the names of objects, because a Secret often holds a user name that is also its application's name.
type secretValues []string

// appearIn reports whether a value contains a secret of at least minSecretLength.
func (s secretValues) appearIn(value string) bool {
	return slices.ContainsFunc(s, func(secret string) bool {
		return len(secret) >= minSecretLength && strings.Contains(value, secret)
	})
}

// appearInTree reports whether any scalar of a tree contains a secret of at least minSecretLength.
func (s secretValues) appearInTree(tree *yamltree.Node) bool {
	return tree.Any(func(leaf *yamltree.Node) bool { return s.appearIn(leaf.Value) })
}

// appearInVersion reports whether a version or a tag contains a secret, or equals a secret of any length.
func (s secretValues) appearInVersion(version string) bool {
	return s.appearIn(version) || slices.Contains(s, version)
}

// removeFrom removes from a status each version and tag that would reveal a secret.
func (s secretValues) removeFrom(status *pawlv1.ReleaseStatus) {
	for _, version := range []*string{&status.Version, &status.Attempted, &status.Previous} {
		if s.appearInVersion(*version) {
			*version = ""
		}
	}
	maps.DeleteFunc(status.GetTags(), func(_ string, tag *pawlv1.Pinned) bool {
		return s.appearInVersion(tag.GetVersion()) || s.appearIn(tag.GetDigest())
	})
}

// secretVariables returns the values of the Secrets that Kustomizations take variables from.
func (c *collector) secretVariables() secretValues {
	var secrets secretValues
	for id, in := range c.inputs {
		o := in.object()
		if o == nil || !in.holdsVariables || id.Kind != gitops.Secret || o.IsPlain() {
			continue
		}
		for _, key := range o.Get("data").Keys() {
			if value := strings.ReplaceAll(o.dataValue(key), "\n", ""); value != "" {
				secrets = append(secrets, value)
			}
		}
	}
	return secrets
}

// mayHoldSecrets reports whether the Kustomization that applied an object decrypts files or takes variables from a
// Secret. It is also true if the object has a Kustomization that Pawl cannot see.
func (c *collector) mayHoldSecrets(o *object) bool {
	labels := o.meta.GetLabels()
	ownerID := gitops.ID{
		Kind:      gitops.Kustomization,
		Namespace: labels[kubeclient.KustomizeGroup+"/namespace"],
		Name:      labels[kubeclient.KustomizeGroup+"/name"],
	}
	owner := c.objects[ownerID]
	if owner == nil {
		return ownerID.Name != ""
	}
	isSecret := func(reference *yamltree.Node) bool { return reference.Text("kind") == string(gitops.Secret) }
	return owner.Spec("decryption") != nil || slices.ContainsFunc(owner.substituteFrom(), isSecret)
}
