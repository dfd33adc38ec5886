package follow

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
)

// SkipMarker is the text with which a file tells Argo CD to leave it out of a directory.
const SkipMarker = "+argocd:skip-file-rendering"

// maxPatternBytes limits include and exclude, because compiling a long pattern takes a very long time.
const maxPatternBytes = 4096

var manifestName = regexp.MustCompile(`\.(yaml|yml|json|jsonnet)$`)

// directory collects the manifests in the folder of a source that has no tool.
type directory struct {
	source.Source
	top      string
	settings *yamltree.Node
	// include and exclude are nil if they are not set.
	include, exclude func(name string) bool

	paths    []string
	problems []*pawlv1.Problem
}

func (f *Follower) buildDirectory(s source.Source, dir string) kustomize.Result {
	d := &directory{Source: s, top: dir, settings: s.Node.Get(string(source.Directory))}
	d.include = d.compile("include")
	d.exclude = d.compile("exclude")
	d.scan(dir)
	request := kustomize.Request{View: s.View, Paths: d.paths, At: s.At(s.Path), IsForArgoCD: true}
	result := *f.builds.Builder().Build(request)
	result.Problems = slices.Concat(d.problems, result.Problems)
	return result
}

// compile returns the test of a pattern, or nil. A star matches slashes too, and an invalid pattern matches nothing.
func (d *directory) compile(key string) func(name string) bool {
	pattern := d.settings.Text(key)
	if pattern == "" {
		return nil
	}
	err := errors.New("it is too long")
	var compiled glob.Glob
	if len(pattern) <= maxPatternBytes {
		compiled, err = glob.Compile(pattern)
	}
	if err != nil {
		message := fmt.Sprintf("directory.%s is not a valid pattern, so it matches no file: %v", key, err)
		d.problems = append(d.problems, problem.Warning(d.At(d.settings.Get(key)), message))
		return func(string) bool { return false }
	}
	return compiled.Match
}

func (d *directory) scan(dir string) {
	for _, name := range d.View.Children(dir) {
		switch {
		case d.View.IsDir(name) && d.settings.IsTrue("recurse"):
			d.scan(name)
		case d.View.IsDir(name):
		case IsHelmfile(name):
			// A plugin may claim the folder without being named. The search for helmfiles reports the file.
		case d.selects(name):
			d.add(name)
		}
	}
}

func (d *directory) selects(name string) bool {
	if !manifestName.MatchString(name) && !d.settings.IsTrue("disableExtensionFilter") {
		return false
	}
	relative := strings.TrimPrefix(name, d.top+"/")
	isExcluded := d.exclude != nil && d.exclude(relative)
	return !isExcluded && (d.include == nil || d.include(relative))
}

func (d *directory) add(name string) {
	entry := d.View.Entry(name)
	at := problem.At(entry.Path, 1)
	resolved, file, err := d.View.Resolve(name)
	switch {
	case errors.Is(err, origin.ErrOutside):
		d.problems = append(d.problems, problem.Error(at, "skipped: it "+err.Error()))
	case file == nil || entry.Kind == git.Submodule || bytes.Contains(file.Content, []byte(SkipMarker)):
	case path.Ext(name) == ".jsonnet":
		d.problems = append(d.problems, problem.Warning(at, "skipped: Pawl does not evaluate Jsonnet"))
	case mayBeManifest(file) && !slices.Contains(d.paths, resolved):
		d.paths = append(d.paths, resolved)
	}
}

// mayBeManifest is false for other YAML and JSON, such as values, which Argo CD passes over even if it is invalid.
func mayBeManifest(file *origin.File) bool {
	text := bytes.ReplaceAll(file.Content, []byte{0}, nil) // The file may be in UTF-16.
	return file.Err != nil || (bytes.Contains(text, []byte("apiVersion")) && bytes.Contains(text, []byte("kind")))
}

var helmfileName = regexp.MustCompile(`(^|/)(helmfile(\.d/[^/]+)?\.ya?ml(\.gotmpl)?)$`)

// IsHelmfile reports whether a path has one of the names under which helmfile looks for its releases.
func IsHelmfile(name string) bool { return helmfileName.MatchString(name) }
