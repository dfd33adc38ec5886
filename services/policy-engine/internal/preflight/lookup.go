package preflight

import (
	"encoding/base64"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// maxFailedLookups bounds the earlier failed lookups that a run remembers.
const maxFailedLookups = 16

// objectName is what a template passes to lookup.
type objectName struct{ kind, namespace, name string }

// isIn reports whether a render has the named object.
func (n objectName) isIn(objects manifest.Set, releaseNamespace string) bool {
	return slices.ContainsFunc(objects, func(object *manifest.Object) bool {
		isInReleaseNamespace := object.ID.Namespace == "" && n.namespace == releaseNamespace
		isInNamespace := object.ID.Namespace == n.namespace || isInReleaseNamespace
		return object.ID.Kind == n.kind && object.ID.Name == n.name && isInNamespace
	})
}

// lookup answers a template's call of lookup with an installed Secret or an assumed object. If there is neither, it
// records the name for the placeholder search, and returns nil.
func (r *run) lookup(kind, namespace, name string) helm.Values {
	wanted := objectName{kind: kind, namespace: namespace, name: name}
	if secret := r.installedSecret(wanted); secret != nil {
		return secret
	}
	for _, object := range r.assumed.objects {
		if object.objectName == wanted {
			return object.asStored()
		}
	}
	earlier := slices.DeleteFunc(r.failedLookups, func(other objectName) bool { return other == wanted })
	r.failedLookups = earlier[max(len(earlier)-maxFailedLookups, 0):]
	r.failedLookups = append(r.failedLookups, wanted)
	return nil
}

// installedSecret returns a Secret that an install of the current version makes, or nil.
func (r *run) installedSecret(wanted objectName) helm.Values {
	if wanted.kind != "Secret" {
		return nil
	}
	id := manifest.ID{Kind: wanted.kind, Namespace: wanted.namespace, Name: wanted.name}
	if id.Namespace == r.parser.Namespace {
		id.Namespace = ""
	}
	secret := r.installed[id]
	if secret == nil {
		return nil
	}
	return withEncodedStringData(secret.Value).Map()
}

// withEncodedStringData returns a copy of a Secret whose data has the stringData too, as the API server stores it.
func withEncodedStringData(secret manifest.Value) manifest.Value {
	for _, key := range secret.Get("stringData").Keys() {
		encoded := base64.StdEncoding.EncodeToString([]byte(secret.Text("stringData", key)))
		secret = path{"data", key}.setIn(secret, manifest.Value{Raw: encoded})
	}
	return secret.Copy()
}
