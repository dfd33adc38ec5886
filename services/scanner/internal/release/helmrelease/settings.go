package helmrelease

import (
	"path"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// The made-up parts of a chart's version. The real ones would add nothing to a verdict but noise.
const (
	madeUpDigest     = "0123456789ab"
	madeUpGeneration = "1"
)

// addControllerSettings adds to a render input the settings that decide what helm-controller does around Helm.
func addControllerSettings(input *pawlv1.RenderInput, r *release.Release) {
	o := r.Object()
	if o.IsFluxV1() {
		// Helm Operator leaves the crds folder to Helm, which applies it only on an install.
		input.CrdPolicy = pawlv1.CRDPolicy_CRD_POLICY_SKIP
		input.InstallCrdPolicy = pawlv1.CRDPolicy_CRD_POLICY_CREATE
		return
	}
	spec := o.Spec()
	gates := o.Unit.Cluster.HelmControllerGates()

	input.CrdPolicy = crdPolicy(spec.Text("upgrade", "crds"))
	input.HasDefaultCrdPolicy = spec.Text("upgrade", "crds") == ""
	input.InstallCrdPolicy = crdPolicy(spec.Text("install", "crds"))
	input.DisableHooks = spec.IsTrue("upgrade", "disableHooks")
	input.InstallDisablesHooks = spec.IsTrue("install", "disableHooks")
	input.PreserveValues = spec.IsTrue("upgrade", "preserveValues")
	input.ServerSideApply = serverSideApply(spec, gates)
	input.PostRenderStrategy = postRenderStrategy(spec.Text("postRenderStrategy"), gates)
	input.CommonLabels = textMap(spec.Get("commonMetadata", "labels"))
	input.CommonAnnotations = textMap(spec.Get("commonMetadata", "annotations"))
	input.VersionMetadata = versionMetadata(r, gates)
	if r.VersionObject.ID.Kind == gitops.OCIRepository {
		mediaType := r.VersionObject.Spec().Text("layerSelector", "mediaType")
		input.OciRepository = &pawlv1.OCIRepository{LayerMediaType: mediaType}
	}
}

// crdPolicy reads install.crds or upgrade.crds. helm-controller's code takes an absent policy for Create in both.
func crdPolicy(written string) pawlv1.CRDPolicy {
	switch written {
	case "Skip":
		return pawlv1.CRDPolicy_CRD_POLICY_SKIP
	case "CreateReplace":
		return pawlv1.CRDPolicy_CRD_POLICY_CREATE_REPLACE
	default:
		return pawlv1.CRDPolicy_CRD_POLICY_CREATE
	}
}

// serverSideApply says how upgrades are applied. With "auto", which is the default, each upgrade keeps the method of
// the revision before it, and so in the end the method of the install.
func serverSideApply(spec *yamltree.Node, gates gitops.FeatureGates) pawlv1.ServerSideApply {
	upgrade := spec.Text("upgrade", "serverSideApply")
	install := spec.Text("install", "serverSideApply")
	switch {
	case upgrade == "enabled":
		return pawlv1.ServerSideApply_SERVER_SIDE_APPLY_ENABLED
	case upgrade == "disabled", install == "false", install == "" && gates.UseHelm3Defaults:
		return pawlv1.ServerSideApply_SERVER_SIDE_APPLY_DISABLED
	default:
		return pawlv1.ServerSideApply_SERVER_SIDE_APPLY_UNSPECIFIED
	}
}

func postRenderStrategy(written string, gates gitops.FeatureGates) pawlv1.PostRenderStrategy {
	switch {
	case written == "combined":
		return pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_COMBINED
	case written == "separate":
		return pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_SEPARATE
	case written == "nohooks", gates.UseHelm3Defaults:
		return pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_NO_HOOKS
	default:
		return pawlv1.PostRenderStrategy_POST_RENDER_STRATEGY_UNSPECIFIED
	}
}

// textMap returns the entries of a map of strings, without those whose content is not known.
func textMap(n *yamltree.Node) map[string]string {
	entries := map[string]string{}
	for _, key := range n.Keys() {
		if value := n.Get(key); !gitops.IsUnknown(value) && !strings.Contains(key, gitops.UnknownPrefix) {
			entries[key] = value.Text()
		}
	}
	return entries
}

// versionMetadata returns a text like the one that Flux puts after a "+" in the chart's version, or "" if Flux leaves
// the version alone.
func versionMetadata(r *release.Release, gates gitops.FeatureGates) string {
	kind := gitops.Kind(r.Object().Spec().Text("chartRef", "kind"))
	if kind == gitops.OCIRepository || kind == gitops.ExternalArtifact {
		if gates.DisableChartDigestTracking {
			return ""
		}
		return madeUpDigest
	}
	var parts []string
	if r.Git != nil && r.ChartSpec.Text("reconcileStrategy") == "Revision" {
		parts = append(parts, madeUpDigest)
	}
	isOnlyDefaultFile := slices.EqualFunc(r.ValuesFiles, []string{helm.ValuesFile}, isFileNamed)
	if len(r.ValuesFiles) > 0 && !isOnlyDefaultFile {
		parts = append(parts, madeUpGeneration)
	}
	return strings.Join(parts, ".")
}

func isFileNamed(file *yamltree.Node, name string) bool {
	return path.Clean(file.Text()) == name
}
