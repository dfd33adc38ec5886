package placement

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/valueedit"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// findLayers finds the layers that the edits may concern, and the releases that read each.
func (j *job) findLayers(ctx context.Context) error {
	sources := gitops.SourceFiles{}
	ownFiles := map[string]bool{}
	for _, g := range j.goals {
		for _, o := range inputsOf(g.release) {
			for _, name := range sources.For(o) {
				ownFiles[name] = true
			}
		}
	}
	edits := j.allEdits()
	files := j.filesOfBuilds()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, l := range scanFile(j.snapshot.Lookup(name), files[name]) {
			hasSource := func(edit *pawlv1.ValueEdit) bool { return !isSet(edit) && l.writes(sourceOf(edit)) }
			// A layer that has no source may still take a new value.
			if slices.ContainsFunc(edits, hasSource) || (ownFiles[name] && l.form != targetPathEntry) {
				j.layers = append(j.layers, l)
			}
		}
	}
	return j.findReaders(ctx)
}

// inputsOf returns the objects that supply a release's values.
func inputsOf(r *release.Release) []*gitops.Object {
	return append([]*gitops.Object{r.Object()}, r.Values.Inputs...)
}

// filesOfBuilds returns the files that may supply values to any release of the edited charts. For each, it says
// whether the file configures a build. The files under assume in pawl.yaml only describe a cluster, so they are left
// out.
func (j *job) filesOfBuilds() map[string]bool {
	units := map[*gitops.Unit]bool{}
	for _, r := range j.before.releases {
		if !slices.ContainsFunc(j.goals, func(g *goal) bool { return haveSameChart(g.release, r) }) {
			continue
		}
		for _, o := range inputsOf(r) {
			// A unit's patches may be in its Kustomization, which its parent builds.
			for u := o.Unit; u != nil; u = u.Parent {
				units[u] = true
			}
		}
	}
	files := map[string]bool{}
	for _, u := range j.before.fleet.Units {
		if !units[u] || u.Built == nil {
			continue
		}
		for _, file := range u.Built.FilesRead {
			if file.Err == nil && j.snapshot.Lookup(file.Path) != nil {
				files[file.Path] = files[file.Path] || slices.Contains(u.Built.ConfigFiles, file)
			}
		}
	}
	return files
}

func haveSameChart(a, b *release.Release) bool { return a.Message.GetChart() == b.Message.GetChart() }

// findReaders gives each layer a key of its own, and looks for those keys in the built values. A key that passes
// through a Secret comes out masked, so a Secret's file has no readers.
func (j *job) findReaders(ctx context.Context) error {
	prefix := "pawlProbe" + rand.Text()
	probed := draft.New(j.snapshot)
	for i, l := range j.layers {
		l.err = l.addProbe(probed, prefix+strconv.Itoa(i))
	}
	built, err := j.build(ctx, probed)
	if err != nil {
		return err
	}
	for _, r := range j.before.releases {
		counterpart := built.counterpart(r)
		if counterpart == nil {
			continue
		}
		values := valuesOf(counterpart)
		for i, l := range j.layers {
			if values.Field(prefix+strconv.Itoa(i)) != nil {
				l.readers = append(l.readers, r)
			}
		}
	}
	return nil
}

func (l *layer) addProbe(d *draft.Draft, key string) error {
	const probeValue = "1"
	switch l.form {
	case targetPathEntry:
		return l.edit(d, l.root, replaceText(keyPath("targetPath"), key)...)
	case jsonPatch:
		end := valueedit.Path{valueedit.Index(len(l.node.Content))}
		value := valueedit.Set(end.Join(valueedit.Key("value")), []byte(probeValue))
		return l.edit(d, l.root, append(newOperation(end, "add", keyPath(key)), value)...)
	default:
		return l.edit(d, l.root, valueedit.Set(keyPath(key), []byte(probeValue)))
	}
}

// layersOf returns the layers that a release reads.
func (j *job) layersOf(r *release.Release) []*layer {
	return slices.DeleteFunc(slices.Clone(j.layers), func(l *layer) bool { return !l.isReadBy(r) })
}

// isShared reports whether a release that the request does not name reads a layer.
func (j *job) isShared(l *layer) bool {
	return slices.ContainsFunc(l.readers, func(r *release.Release) bool { return j.goalOf(r) == nil })
}
