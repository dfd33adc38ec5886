package report

import (
	"fmt"
	"path"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

const maxListedClusters = 8

// ManifestChanges is how the objects that Flux applies differ from those of the base commit.
type ManifestChanges struct {
	AddedClusters   []string   `json:"addedClusters"`
	RemovedClusters []string   `json:"removedClusters"`
	Manifests       []Manifest `json:"manifests"`
	// OmittedManifests counts the changes beyond the limit.
	OmittedManifests int `json:"omittedManifests,omitempty"`
	// Unseen lists the changes whose effect Pawl cannot work out.
	Unseen []Problem `json:"unseen"`
	// UnusedFiles lists the changed manifests that no cluster gets.
	UnusedFiles []string `json:"unusedFiles"`
}

// Manifest is the difference in one object, in all the clusters where that difference is the same.
type Manifest struct {
	Clusters []string `json:"clusters"`
	Resource
	Location
	Note string `json:"note,omitempty"`
}

func newManifestChanges(changes *pawlv1.ManifestChanges) ManifestChanges {
	return ManifestChanges{
		AddedClusters:    nonNil(changes.GetAddedClusters()),
		RemovedClusters:  nonNil(changes.GetRemovedClusters()),
		Manifests:        nonNil(lists.Map(changes.GetChanges(), newManifest)),
		OmittedManifests: int(changes.GetOmittedChanges()),
		Unseen:           nonNil(lists.Map(changes.GetUnseen(), newProblem)),
		UnusedFiles:      nonNil(changes.GetUnusedFiles()),
	}
}

func newManifest(change *pawlv1.ManifestChange) Manifest {
	return Manifest{
		Clusters: change.GetClusters(),
		Resource: newResource(change.GetDiff()),
		Location: newLocation(change.GetLocation()),
		Note:     change.GetNote(),
	}
}

func (m Manifest) title() string {
	clusters := text.List(m.Clusters, maxListedClusters)
	return fmt.Sprintf("%s %s %s in %s", m.Kind, path.Join(m.Namespace, m.Name), m.Change, clusters)
}

// showUnseen prints what the manifests and the releases do not show.
func (m ManifestChanges) showUnseen(p *ui.Printer) {
	if len(m.Unseen) > 0 {
		p.Heading(ui.Yellow, "Pawl cannot see through these changes:")
		showItems(p, ui.Yellow, lists.Map(m.Unseen, func(unseen Problem) string {
			return unseen.fileAndLine() + ": " + unseen.Message
		}))
	}
	if len(m.UnusedFiles) > 0 {
		p.Gap()
		p.Line(ui.Yellow, "No cluster gets these changed files: "+text.List(m.UnusedFiles, maxListedClusters))
	}
}

// showList prints a line for each manifest.
func (m ManifestChanges) showList(p *ui.Printer) {
	if len(m.Manifests) == 0 {
		return
	}
	p.Heading(ui.Bold, "Manifests:")
	showItems(p, ui.Plain, lists.Map(m.Manifests, func(manifest Manifest) string {
		if manifest.Note == "" {
			return manifest.title()
		}
		return manifest.title() + ": " + manifest.Note
	}))
}

// showItems prints a list. In Markdown it prints only the first items, so that there is room for what follows.
func showItems(p *ui.Printer, style ui.Style, items []string) {
	const maxMarkdownSize = 8000
	size := 0
	for i, item := range items {
		size += len(item)
		if p.IsMarkdown() && size > maxMarkdownSize {
			p.Item(style, fmt.Sprintf("and %d more", len(items)-i))
			return
		}
		p.Item(style, item)
	}
}

func (m Manifest) showDiff(p *ui.Printer) {
	if m.Diff == "" {
		return
	}
	p.Collapsible(m.title(), func() {
		if p.IsMarkdown() {
			p.Line(ui.Plain, m.fileAndLine())
		} else {
			p.Line(ui.Bold, m.title()+" ("+m.fileAndLine()+")")
		}
		p.Diff(m.Diff)
	})
}
