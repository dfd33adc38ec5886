package flux

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

// access is the Secret or ConfigMap by which a hub reaches another cluster.
type access struct{ hub, namespace, name string }

func accessOf(o *Object) access {
	kubeConfig := o.Spec("kubeConfig")
	return access{o.Unit.Cluster.Name, o.ID.Namespace, cmp.Or(kubeConfig.Text("secretRef", "name"), kubeConfig.Text("configMapRef", "name"))}
}

func (a access) shortName() string {
	if a.name == "kubeconfig" {
		return cmp.Or(a.namespace, a.name)
	}
	return strings.TrimPrefix(strings.TrimSuffix(a.name, "-kubeconfig"), "kubeconfig-")
}

// noteAccess remembers an object's kubeConfig, so that two of one name can be told apart.
func (b *build) noteAccess(o *Object) {
	if a := accessOf(o); a.name != "" && b.declaredName(a) == "" && !slices.Contains(b.accesses, a) {
		b.accesses = append(b.accesses, a)
	}
}

func (b *build) declaredName(a access) string {
	for _, spelling := range []string{path.Join(a.hub, a.namespace, a.name), path.Join(a.namespace, a.name), a.name} {
		if i := slices.IndexFunc(b.Policy.Clusters, func(c policy.Cluster) bool { return c.KubeConfig == spelling }); i >= 0 {
			return string(b.Policy.Clusters[i].Name)
		}
	}
	return ""
}

// TargetOf returns the name of the cluster that a Kustomization or a HelmRelease deploys to.
// Unless pawl.yaml says otherwise, one behind a kubeConfig is named for that Secret.
func (f *Fleet) TargetOf(o *Object) string {
	a := accessOf(o)
	if a.name == "" {
		return a.hub
	}
	name := a.shortName()
	if declared := f.build.declaredName(a); declared != "" || slices.ContainsFunc(f.build.entries, func(e Entry) bool { return e.Cluster == name }) {
		return cmp.Or(declared, name)
	}
	namesakes := slices.DeleteFunc(slices.Clone(f.build.accesses), func(other access) bool { return other.shortName() != a.shortName() })
	if slices.ContainsFunc(namesakes, func(other access) bool { return other.hub == a.hub && other.namespace != a.namespace }) {
		name = a.namespace + "-" + name
	}
	if slices.ContainsFunc(namesakes, func(other access) bool { return other.hub != a.hub }) {
		name = a.hub + "-" + name
	}
	return name
}
