package gitops

import (
	"cmp"
	"strings"

	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/fluxv1"
)

// Kind is an object's kind. A kind without a constant below is written with its API group, as "Deployment.apps".
type Kind string

// The kinds that affect releases.
const (
	HelmRelease       Kind = "HelmRelease"
	HelmRepository    Kind = "HelmRepository"
	HelmChart         Kind = "HelmChart"
	OCIRepository     Kind = "OCIRepository"
	GitRepository     Kind = "GitRepository"
	Bucket            Kind = "Bucket"
	ExternalArtifact  Kind = "ExternalArtifact"
	ArtifactGenerator Kind = "ArtifactGenerator"
	Kustomization     Kind = "Kustomization"
	ResourceSet       Kind = "ResourceSet"
	InputProvider     Kind = "ResourceSetInputProvider"
	FluxInstance      Kind = "FluxInstance"
	Application       Kind = "Application"
	ApplicationSet    Kind = "ApplicationSet"
	// KustomizeChart stands for an entry of a kustomization's helmCharts. Package kustomize lists its fields.
	KustomizeChart Kind = kustomize.ChartKind
	ConfigMap      Kind = "ConfigMap"
	Secret         Kind = "Secret"
	sealedSecret   Kind = "SealedSecret"
	externalSecret Kind = "ExternalSecret"
	terraform      Kind = "Terraform"
)

var knownKinds = map[string]Kind{
	"HelmRelease.helm.toolkit.fluxcd.io":              HelmRelease,
	"HelmRepository.source.toolkit.fluxcd.io":         HelmRepository,
	"HelmChart.source.toolkit.fluxcd.io":              HelmChart,
	"OCIRepository.source.toolkit.fluxcd.io":          OCIRepository,
	"GitRepository.source.toolkit.fluxcd.io":          GitRepository,
	"Bucket.source.toolkit.fluxcd.io":                 Bucket,
	"ArtifactGenerator.source.extensions.fluxcd.io":   ArtifactGenerator,
	"Kustomization.kustomize.toolkit.fluxcd.io":       Kustomization,
	"ResourceSet.fluxcd.controlplane.io":              ResourceSet,
	"ResourceSetInputProvider.fluxcd.controlplane.io": InputProvider,
	"FluxInstance.fluxcd.controlplane.io":             FluxInstance,
	"Application.argoproj.io":                         Application,
	"ApplicationSet.argoproj.io":                      ApplicationSet,
	kustomize.ChartKind + ".pawl.dev":                 KustomizeChart,
	"ConfigMap.v1":                                    ConfigMap,
	"Secret.v1":                                       Secret,
	"SealedSecret.bitnami.com":                        sealedSecret,
	"ExternalSecret.external-secrets.io":              externalSecret,
	"Terraform.infra.contrib.fluxcd.io":               terraform,
}

// KindOf returns a document's kind. The release kinds of Flux v1 all count as HelmRelease.
func KindOf(document *yamltree.Node) Kind {
	group, _, _ := strings.Cut(document.Text("apiVersion"), "/")
	groupKind := document.Text("kind") + "." + group
	if fluxv1.IsReleaseKind(groupKind) {
		return HelmRelease
	}
	return cmp.Or(knownKinds[groupKind], Kind(groupKind))
}

// hasMisspeltKind reports whether an object has an unknown kind in one of the API groups that have just one kind.
func hasMisspeltKind(o *Object) bool {
	_, group, _ := strings.Cut(string(o.ID.Kind), ".")
	return strings.HasSuffix(group, "kustomize.toolkit.fluxcd.io") || strings.HasSuffix(group, "helm.toolkit.fluxcd.io")
}
