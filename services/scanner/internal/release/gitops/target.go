package gitops

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// kubeConfigRef is the Secret or ConfigMap by which a hub cluster reaches another cluster.
type kubeConfigRef struct{ hub, namespace, name string }

// kubeConfigOf returns an object's spec.kubeConfig. The name is empty if the object deploys to its own cluster.
func kubeConfigOf(o *Object) kubeConfigRef {
	kubeConfig := o.Spec("kubeConfig")
	return kubeConfigRef{
		hub:       o.Unit.Cluster.Name,
		namespace: o.ID.Namespace,
		name:      cmp.Or(kubeConfig.Text("secretRef", "name"), kubeConfig.Text("configMapRef", "name")),
	}
}

// shortName returns the cluster name that the reference suggests, such as "edge" for "edge-kubeconfig".
func (ref kubeConfigRef) shortName() string {
	if ref.name == "kubeconfig" {
		return cmp.Or(ref.namespace, ref.name)
	}
	return strings.TrimPrefix(strings.TrimSuffix(ref.name, "-kubeconfig"), "kubeconfig-")
}

// recordKubeConfig remembers an object's kubeConfig, so that references with the same name can be told apart.
func (b *fleetBuilder) recordKubeConfig(o *Object) {
	ref := kubeConfigOf(o)
	if ref.name != "" && b.declaredCluster(ref) == "" && !slices.Contains(b.kubeConfigs, ref) {
		b.kubeConfigs = append(b.kubeConfigs, ref)
	}
}

// declaredCluster returns the name that pawl.yaml gives the cluster behind a reference, or "".
func (b *fleetBuilder) declaredCluster(ref kubeConfigRef) string {
	mostSpecificFirst := []string{
		path.Join(ref.hub, ref.namespace, ref.name),
		path.Join(ref.namespace, ref.name),
		ref.name,
	}
	for _, written := range mostSpecificFirst {
		for _, cluster := range b.Policy.Clusters {
			if cluster.KubeConfig == written {
				return string(cluster.Name)
			}
		}
	}
	return ""
}

// TargetCluster returns the name of the cluster that a Kustomization, a HelmRelease or an Application deploys to.
// Unless pawl.yaml names it, a cluster behind a kubeConfig is named after the Secret, with the namespace and the hub in
// front where that is needed to tell two Secrets apart.
func (f *Fleet) TargetCluster(o *Object) string {
	if o.ID.Kind == Application && f.builder.Follower != nil {
		return f.builder.Follower.Destination(o)
	}
	ref := kubeConfigOf(o)
	if ref.name == "" {
		return ref.hub
	}
	if declared := f.builder.declaredCluster(ref); declared != "" {
		return declared
	}
	name := ref.shortName()
	if slices.ContainsFunc(f.builder.entries, func(e Entry) bool { return e.Cluster == name }) {
		return name
	}
	var isInOtherNamespace, isInOtherHub bool
	for _, other := range f.builder.kubeConfigs {
		if other.shortName() != name {
			continue
		}
		if other.hub != ref.hub {
			isInOtherHub = true
		} else if other.namespace != ref.namespace {
			isInOtherNamespace = true
		}
	}
	if isInOtherNamespace {
		name = ref.namespace + "-" + name
	}
	if isInOtherHub {
		name = ref.hub + "-" + name
	}
	return name
}
