package inventory

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// sourceFiles remembers which files went into each object.
type sourceFiles map[*yamltree.Node][]string

func (s sourceFiles) of(o *flux.Object) []string {
	if s[o.Node] == nil {
		s[o.Node] = []string{o.At().GetFile()}
		if !o.Verbatim {
			s[o.Node] = o.Unit.View.Sources(o.Node)
		}
	}
	return s[o.Node]
}

// addGrounds records what a pin was worked out from.
func (p *pin) addGrounds(sources sourceFiles) {
	if p.uses != nil && !p.isWatched() {
		return
	}
	if p.version.site != nil {
		p.DependsOn = append(p.DependsOn, p.version.at.GetFile())
	}
	if name := p.variableName(); name != "" {
		p.ObjectNames = append(p.ObjectNames, name)
	}
	for _, follower := range p.GetFollowers() {
		p.DependsOn = append(p.DependsOn, follower.GetLocation().GetFile())
	}
	trails := slices.Clone(p.trails)
	objects := []*flux.Object(nil)
	for _, u := range p.uses {
		objects = append(objects, u.object)
		if u.trail != nil {
			trails = append(trails, u.trail)
			p.DependsOn = append(p.DependsOn, u.trail.chartFiles...)
		}
	}
	for _, t := range trails {
		objects = append(append(objects, t.objects...), t.values.Inputs...)
		p.ObjectNames = append(p.ObjectNames, t.values.Names...)
	}
	for _, o := range objects {
		p.DependsOn = append(p.DependsOn, sources.of(o)...)
		p.ObjectNames = append(p.ObjectNames, o.ID.Name)
	}
	p.DependsOn, p.ObjectNames = lists.Set(p.GetDependsOn()), lists.Set(p.GetObjectNames())
}

func (p *pin) variableName() string {
	if !p.version.isSubstituted || p.version.site == nil {
		return ""
	}
	return p.version.site.Key()
}

var steeringKinds = []flux.Kind{flux.Kustomization, flux.GitRepository, flux.ArtifactGenerator}

// structure returns the files that settle which releases there are, and what feeds them.
func (s *stock) structure(sources sourceFiles) []string {
	var paths []string
	for _, u := range s.builtUnits() {
		paths = append(paths, lists.Map(u.Built.Steering, func(file *origin.File) string { return file.Path })...)
		for _, input := range u.Inputs() {
			paths = append(paths, sources.of(input)...)
		}
	}
	for _, cluster := range s.fleet.Clusters {
		for _, o := range cluster.Objects {
			if slices.Contains(steeringKinds, o.ID.Kind) {
				paths = append(paths, sources.of(o)...)
			}
		}
	}
	return lists.Set(paths)
}

func (s *stock) listFiles() {
	snapshot := s.repository.Snapshot
	for _, entry := range snapshot.Entries {
		if entry.IsWatched() {
			snapshot.File(entry)
		}
	}
	s.inventory.Files = snapshot.Listing()
}

// distrustLost blocks the pins that may also feed a release in a part that could not be built.
func (s *stock) distrustLost(pins []*pin) {
	for _, loss := range s.losses() {
		words := loss.File.Words()
		// A file that cannot be read may have any word.
		isUnread := loss.File.IsUnreadable()
		has := func(word string) bool {
			_, found := slices.BinarySearch(words, word)
			return found || isUnread && word != ""
		}
		for _, p := range pins {
			isReferred := has("chartRef") && slices.ContainsFunc(p.trails, func(t *trail) bool { return t.holder != t.object() && has(t.holder.ID.Name) })
			isSubstituted := has(p.variableName()) &&
				(isUnread || bytes.Contains(loss.File.Content, []byte("${"+p.variableName())))
			if p.GetLocation().GetFile() == loss.File.Path || isReferred || isSubstituted {
				p.distrust(fmt.Sprintf("it may also feed a release that cannot be seen, because of the problem at %s", problem.Where(loss.Cause.GetLocation())))
			}
		}
	}
}

// losses includes what a lost Flux Kustomization would have built, going by the folders that it names.
func (s *stock) losses() []kustomize.Loss {
	var losses []kustomize.Loss
	seen := map[*origin.File]bool{}
	var add func(view *origin.View, loss kustomize.Loss)
	add = func(view *origin.View, loss kustomize.Loss) {
		if seen[loss.File] {
			return
		}
		seen[loss.File] = true
		losses = append(losses, loss)
		if !bytes.Contains(loss.File.Content, []byte("kustomize.toolkit.fluxcd.io/")) {
			return
		}
		for _, word := range loss.File.Words() {
			if dir := path.Clean(strings.TrimLeft(word, "/")); strings.Contains(word, "/") && dir != "." && view.IsDir(dir) {
				for _, file := range s.builds.Builder().Reach(kustomize.Request{View: view, Paths: []string{dir}}) {
					add(view, kustomize.Loss{File: file, Cause: loss.Cause})
				}
			}
		}
	}
	for _, u := range s.builtUnits() {
		for _, loss := range u.Built.Lost {
			if s.fleet.Shows(u) {
				add(u.View, loss)
			}
		}
	}
	return losses
}
