package argocd

import (
	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// addSettings adds to a render input the settings that decide how Argo CD renders the chart and applies its objects.
func addSettings(input *pawlv1.RenderInput, from source.Source) {
	settings := from.Helm()
	sync := SyncOf(from.App)
	sync.SkipCrds = settings.IsTrue("skipCrds")
	sync.SkipTests = settings.IsTrue("skipTests")
	sync.KubeVersion = from.App.AsWritten(settings.Get("kubeVersion"))
	sync.ApiVersions = texts(settings.List("apiVersions"))
	if namespace := from.HelmNamespace(); namespace != input.GetNamespace() {
		sync.TemplateNamespace = namespace
	}
	input.ArgoCd = sync
	input.SkipSchema = settings.IsTrue("skipSchemaValidation")
}

// SyncOf returns how Argo CD applies the objects of all of an Application's sources.
func SyncOf(app *gitops.Object) *pawlv1.ArgoCDSync {
	policy := app.Spec("syncPolicy")
	sync := &pawlv1.ArgoCDSync{
		Version:     app.Unit.Cluster.ArgoCDVersion(),
		Automated:   app.SyncsAutomatically(),
		Prune:       policy.IsTrue("automated", "prune"),
		SyncOptions: texts(policy.List("syncOptions")),
	}
	for _, rule := range app.Spec().List("ignoreDifferences") {
		sync.IgnoreDifferences = append(sync.IgnoreDifferences, &pawlv1.IgnoredDifference{
			Group:             rule.Text("group"),
			Kind:              rule.Text("kind"),
			Name:              rule.Text("name"),
			Namespace:         rule.Text("namespace"),
			JsonPointers:      texts(rule.List("jsonPointers")),
			JqPathExpressions: texts(rule.List("jqPathExpressions")),
		})
	}
	return sync
}

func texts(items []*yamltree.Node) []string {
	return lists.Map(items, func(item *yamltree.Node) string { return item.Text() })
}
