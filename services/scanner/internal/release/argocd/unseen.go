package argocd

import (
	"bytes"
	"slices"

	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const unseenMessage = "these values seem to describe an Argo CD Application, whose versions Pawl does not see, " +
	"because it renders a chart to find Applications only if an Application takes that chart from git; " +
	"to have them updated, write the Application as a manifest"

// ReportUnseenApplications warns of each Application that a release's values describe, unless the release's chart has
// been rendered to find Applications. The releases may be those of any tool.
func ReportUnseenApplications(releases []*release.Release, report *release.Report) {
	for _, r := range releases {
		if r.IsDependency() {
			continue // It has its parent's values.
		}
		for _, unrendered := range valuesOfUnrenderedCharts(r) {
			for _, found := range findApplications(unrendered, nil) {
				report.Add(problem.Warning(r.Object().At(found), unseenMessage))
			}
		}
	}
}

// valuesOfUnrenderedCharts returns the parts of a release's values that go to a chart which package follow has not run.
func valuesOfUnrenderedCharts(r *release.Release) []*yamltree.Node {
	isLocal := r.LocalChart.View != nil
	if !isLocal && !bytes.Contains(r.RenderInput.GetValues(), []byte("repoURL")) {
		return nil
	}
	if !isLocal || r.Object().ID.Kind != gitops.Application {
		return []*yamltree.Node{r.AllValues}
	}
	var parts []*yamltree.Node
	for _, dependency := range r.Message.GetUmbrella().GetDependencies() {
		parts = append(parts, r.AllValues.Get(dependency.GetKey()))
	}
	return parts
}

// findApplications appends a node of each Application in some values: the repoURL of its first source, or its text.
func findApplications(node *yamltree.Node, found []*yamltree.Node) []*yamltree.Node {
	if node == nil {
		return found
	}
	if node.Kind == yamltree.String && follow.MentionsApplication([]byte(node.Value)) {
		return append(found, node)
	}
	if node.Field("destination") != nil {
		for _, source := range slices.Concat(node.List("sources"), []*yamltree.Node{node.Get("source")}) {
			if url := source.Get("repoURL"); url != nil {
				return append(found, url)
			}
		}
	}
	for _, child := range node.Fields {
		found = findApplications(child, found)
	}
	for _, child := range node.Items {
		found = findApplications(child, found)
	}
	return found
}
