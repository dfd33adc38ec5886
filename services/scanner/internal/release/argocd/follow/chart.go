package follow

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

const chartFile = "Chart.yaml"

// chart is a chart in git, with the archives of its subcharts unpacked.
type chart struct {
	key [sha256.Size]byte
	// contents and files are by path below the chart's folder. files lacks what comes from an archive.
	contents helm.Files
	files    map[string]*origin.File
	// mentionsArgoCD is true if a file may make an Application, an ApplicationSet or a cluster's Secret.
	mentionsArgoCD bool
	// err is why the chart cannot be read.
	err error
}

var (
	applicationKind = regexp.MustCompile(`kind["']?:\s*["']?Application(Set)?\b`)
	clusterLabel    = regexp.MustCompile(`argocd\.argoproj\.io/secret-type["']?:\s*["']?cluster\b`)
	updaterKind     = regexp.MustCompile(`kind["']?:\s*["']?ImageUpdater\b`)
)

// MentionsApplication reports whether a text may define an Application or an ApplicationSet. It need not be YAML.
func MentionsApplication(text []byte) bool {
	return bytes.Contains(text, []byte("argoproj.io/v1alpha1")) && applicationKind.Match(text)
}

// MentionsArgoCD reports whether a text may define an Application, an ApplicationSet, a cluster's Secret or an
// ImageUpdater.
func MentionsArgoCD(text []byte) bool {
	if !bytes.Contains(text, []byte("argoproj.io/")) {
		return false
	}
	return MentionsApplication(text) || clusterLabel.Match(text) || updaterKind.Match(text)
}

// readChart reads the chart in a folder.
func (f *Follower) readChart(view *origin.View, dir string) *chart {
	files := map[string]*origin.File{}
	hash := sha256.New()
	var collect func(folder string)
	collect = func(folder string) {
		for _, name := range view.Children(folder) {
			if view.IsDir(name) {
				collect(name)
			} else if _, file, _ := view.Resolve(name); file != nil && file.Err == nil {
				files[strings.TrimPrefix(name, dir+"/")] = file
				_, _ = fmt.Fprintf(hash, "%q %d\n", name, file.ID)
			}
		}
	}
	collect(dir)
	key := [sha256.Size]byte(hash.Sum(nil))
	return f.charts.Get(key, func() *chart {
		c := &chart{key: key, contents: helm.Files{}, files: files}
		budget := &sizelimit.Budget{What: "the chart in " + dir, Bytes: sizelimit.Chart}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if c.err == nil {
				c.err = c.add(name, files[name].Content, budget)
			}
		}
		return c
	})
}

var subchartArchive = regexp.MustCompile(`^(charts/[^/]+/)*charts/[^/_.][^/]*\.tgz$`)

func (c *chart) add(name string, content []byte, budget *sizelimit.Budget) error {
	if err := budget.Spend(int64(len(content) + len(name))); err != nil {
		return err
	}
	if !subchartArchive.MatchString(name) {
		c.contents[name] = content
		c.mentionsArgoCD = c.mentionsArgoCD || (mayMakeObjects(name) && MentionsArgoCD(content))
		return nil
	}
	unpacked, err := helm.Unpack(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, inner := range slices.Sorted(maps.Keys(unpacked)) {
		if err := c.add(strings.TrimSuffix(name, ".tgz")+"/"+inner, unpacked[inner], budget); err != nil {
			return err
		}
	}
	return nil
}

var templatePath = regexp.MustCompile(`^(charts/[^/]+/)*templates/`)

// mayMakeObjects is true of templates, and of the files that templates commonly copy into their output.
func mayMakeObjects(name string) bool {
	return templatePath.MatchString(name) || path.Base(name) == helm.ValuesFile || strings.HasPrefix(name, "files/")
}

// inputs returns the chart's files in git that decide what it makes.
func (c *chart) inputs() []*origin.File {
	var inputs []*origin.File
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if name == chartFile || mayMakeObjects(name) || subchartArchive.MatchString(name) {
			inputs = append(inputs, c.files[name])
		}
	}
	return inputs
}

// buildChart returns the objects for Argo CD that a source's chart makes. The chart's other objects belong to a
// release.
func (f *Follower) buildChart(s source.Source, dir string) kustomize.Result {
	_, definition, _ := s.View.Resolve(path.Join(dir, chartFile))
	if definition == nil {
		return kustomize.Result{} // The source's release reports that.
	}
	c := f.readChart(s.View, dir)
	given := source.ValuesReader{Cache: &f.values, Revision: s.Artifact(dir).Revision}.Read(s)
	if !c.mentionsArgoCD && !MentionsArgoCD(given.Values.JSON()) {
		return kustomize.Result{FilesRead: []*origin.File{definition}}
	}
	r := renderRequest{
		chart:     c,
		name:      s.HelmName(),
		namespace: s.HelmNamespace(),
		values:    given.Values,
		at:        s.At(s.Path),
		inputs:    c.inputs(),
	}
	for _, layer := range given.Layers {
		if layer.File != nil && !slices.Contains(r.inputs, layer.File) {
			r.inputs = append(r.inputs, layer.File)
		}
	}
	if len(given.Errors) > 0 {
		first := given.Errors[0]
		return r.failed(problem.ErrorHidingPins(first.GetLocation(), first.GetMessage()))
	}
	result := f.render(s.View, dir, r)
	result.ConfigPaths = given.Paths
	if len(given.Unknown) > 0 && given.HasUnknownValues {
		for i := range result.Objects {
			result.Objects[i].Uncertainty = given.Unknown[0]
		}
	}
	return result
}

// buildRootChart returns the objects for Argo CD of a chart that people install by hand.
func (f *Follower) buildRootChart(view *origin.View, dir, valuesFile string) kustomize.Result {
	c := f.readChart(view, dir)
	r := renderRequest{
		chart:     c,
		name:      path.Base(path.Join("root", dir)),
		namespace: source.DefaultNamespace,
		values:    yamltree.NewMap(),
		at:        problem.At(view.Entry(path.Join(dir, chartFile)).Path, 1),
		inputs:    c.inputs(),
	}
	if _, file, _ := view.Resolve(valuesFile); file != nil {
		r.inputs = append(r.inputs, file)
		parsed, syntaxErr := f.values.Parse(file.Data())
		if syntaxErr != nil {
			return r.failed(problem.ErrorHidingPins(problem.At(file.Path, syntaxErr.Line), syntaxErr.Message))
		}
		r.values = values.Merge(parsed)
	}
	return f.render(view, dir, r)
}

// render returns a copy of the cached result of a request.
func (f *Follower) render(view *origin.View, dir string, r renderRequest) kustomize.Result {
	if r.chart.err != nil {
		return r.failed(problem.ErrorHidingPins(r.at, "the chart cannot be read: "+r.chart.err.Error()))
	}
	r.defaults = release.Chart{View: view, Dir: dir}.SubchartDefaults(&f.values)
	if file := r.chart.files[helm.ValuesFile]; file != nil {
		own, syntaxErr := f.values.Parse(file.Data())
		if syntaxErr != nil {
			return r.failed(problem.ErrorHidingPins(problem.At(file.Path, syntaxErr.Line), syntaxErr.Message))
		}
		r.defaults = values.Merge(r.defaults, own)
	}
	rendered := f.builds.Rendered(r.key(), r.run)
	if len(rendered.Problems) > 0 {
		return r.failed(rendered.Problems[0])
	}
	return kustomize.Result{
		Objects:     slices.Clone(rendered.Objects),
		OtherOutput: rendered.OtherOutput,
		FilesRead:   r.inputs,
		ConfigFiles: r.inputs,
	}
}

// failed returns the result of a chart that makes nothing because of a problem.
func (r renderRequest) failed(cause *pawlv1.Problem) kustomize.Result {
	result := kustomize.Result{Problems: []*pawlv1.Problem{cause}, FilesRead: r.inputs, ConfigFiles: r.inputs}
	for _, file := range r.inputs {
		result.Lost = append(result.Lost, kustomize.Loss{File: file, Cause: cause})
	}
	return result
}
