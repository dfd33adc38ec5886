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
		for _, name := range j.filesOf(g.release, sources) {
			ownFiles[name] = true
		}
	}
	files := j.filesOfBuilds(sources)
	var usual []*layer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, l := range j.scan(name, files[name]) {
			// A layer that has no source may still take a new value.
			if j.hasAnySource(l) || (ownFiles[name] && l.form != namedEntry) {
				usual = append(usual, l)
			}
		}
	}
	if err := j.addLayers(ctx, usual); err != nil {
		return err
	}
	return j.addLayers(ctx, j.guessLayers(files))
}

// scan returns the possible layers of a file. A file without YAML is a layer if a release names it as a values file.
func (j *job) scan(name string, isPatch bool) []*layer {
	file := j.snapshot.Lookup(name)
	isNamed := slices.ContainsFunc(j.before.releases, func(r *release.Release) bool {
		return slices.Contains(r.Carriers.Files, name)
	})
	if isNamed && len(parseDocuments(file.Content)) == 0 {
		return []*layer{{yamlText: yamlText{file: name}, form: valuesFile, parts: []part{{line: 1}}}}
	}
	return scanFile(file, isPatch && !isNamed)
}

func (j *job) hasAnySource(l *layer) bool {
	return slices.ContainsFunc(j.allEdits(), func(edit *pawlv1.ValueEdit) bool {
		return !isSet(edit) && l.writes(sourceOf(edit))
	})
}

// filesOf returns the files that supply any part of a release's objects or values.
func (j *job) filesOf(r *release.Release, sources gitops.SourceFiles) []string {
	files := slices.Concat(r.Carriers.Files, j.snapshot.SourceFiles(r.Values.Values))
	if r.Umbrella != nil {
		files = slices.Concat(files, r.Umbrella.Parent.Carriers.Files, j.snapshot.SourceFiles(r.Umbrella.Defaults))
	}
	for _, o := range inputsOf(r) {
		files = append(files, sources.For(o)...)
	}
	return files
}

// inputsOf returns the objects that supply a release's values.
func inputsOf(r *release.Release) []*gitops.Object {
	return slices.Concat(r.Objects, r.Values.Inputs)
}

// filesOfBuilds returns the files that may supply values to any release of the edited charts. For each, it says
// whether the file configures a build. The files under assume in pawl.yaml only describe a cluster, so they are left
// out.
func (j *job) filesOfBuilds(sources gitops.SourceFiles) map[string]bool {
	units := map[*gitops.Unit]bool{}
	files := map[string]bool{}
	for _, r := range j.before.releases {
		if !slices.ContainsFunc(j.goals, func(g *goal) bool { return haveSameChart(g.release, r) }) {
			continue
		}
		for _, name := range j.filesOf(r, sources) {
			if j.snapshot.Lookup(name) != nil && !j.isAssumed(name) {
				files[name] = false
			}
		}
		for _, o := range inputsOf(r) {
			// A unit's patches may be in its Kustomization, which its parent builds.
			for u := o.Unit; u != nil; u = u.Parent {
				units[u] = true
			}
		}
	}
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

// addLayers gives each layer a key of its own, and finds its readers by those keys in the built values. A key that
// passes through a Secret comes out masked, so a Secret's file has no readers.
func (j *job) addLayers(ctx context.Context, layers []*layer) error {
	if len(layers) == 0 {
		return nil
	}
	j.layers = append(j.layers, layers...)
	prefix := "pawlProbe" + rand.Text()
	probed := draft.New(j.snapshot)
	for i, l := range layers {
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
		for i, l := range layers {
			key := prefix + strconv.Itoa(i)
			// Of an umbrella chart's defaults, the values have only the keys of the dependencies.
			isInDefaults := counterpart.IsDependency() && counterpart.Umbrella.Defaults.Field(key) != nil
			if values.Field(key) != nil || isInDefaults {
				l.readers = append(l.readers, r)
			}
		}
	}
	return nil
}

func (l *layer) addProbe(d *draft.Draft, key string) error {
	const probeValue = "1"
	switch l.form {
	case namedEntry:
		return l.edit(d, l.root, replaceText(keyPath(l.naming.pathKey), key)...)
	case jsonPatch:
		end := valueedit.Path{valueedit.Index(l.listLength(d, l.root, nil))}
		value := valueedit.Set(end.Join(valueedit.Key("value")), []byte(probeValue))
		return l.edit(d, l.root, append(l.newOperation(end, "add", keyPath(key)), value)...)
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
	return slices.ContainsFunc(l.readers, func(r *release.Release) bool { return !j.isMoving(r) })
}
