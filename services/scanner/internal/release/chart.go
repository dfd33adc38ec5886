package release

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/values"
)

// Chart is where a chart's files can be read.
type Chart struct {
	// View has the chart's source. The paths of a release's values files are relative to the view's root.
	View *origin.View
	// Dir is the chart's folder or archive in the view.
	Dir string
}

// NotExistError is an error with its own message that matches fs.ErrNotExist.
type NotExistError struct{ Err error }

func (e NotExistError) Error() string { return e.Err.Error() }

// Is reports whether target is fs.ErrNotExist.
func (NotExistError) Is(target error) bool { return target == fs.ErrNotExist }

// File returns a file by its path in the view. The error matches fs.ErrNotExist if the file is certainly not there.
func (c Chart) File(name string) (*origin.File, error) {
	_, file, err := c.View.Resolve(name)
	switch {
	case err != nil:
		return nil, NotExistError{fmt.Errorf("%s %w", name, err)}
	case file == nil:
		return nil, NotExistError{fmt.Errorf("%s is a folder", name)}
	case file.Err != nil:
		return nil, fmt.Errorf("%s: %w", name, file.Err)
	}
	return file, nil
}

// Files returns all of the chart's files. A chart in git may be a folder or an archive.
func (c Chart) Files() (helm.Files, error) {
	dir, archive, err := c.View.Resolve(c.Dir)
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.Dir, err)
	}
	if archive != nil {
		return helm.Unpack(archive.Content)
	}
	files := helm.Files{}
	budget := sizelimit.Budget{What: "the chart in " + dir, Bytes: sizelimit.Chart}
	for name := range c.View.All() {
		if !origin.Within(name, dir) {
			continue
		}
		file, err := c.File(name)
		if err == nil {
			files[strings.TrimPrefix(name, dir+"/")] = file.Content
			err = budget.Spend(int64(len(file.Content)))
		}
		if IsTooLarge(err) {
			return nil, err
		}
	}
	return files, nil
}

// IsTooLarge reports whether an error says that a chart or a file is above a size limit.
func IsTooLarge(err error) bool { return errors.As(err, new(sizelimit.ExceededError)) }

// SubchartDefaults returns the default values of each subchart that is a folder, under the subchart's name.
func (c Chart) SubchartDefaults(parsed *values.Cache) *yamltree.Node {
	defaults := yamltree.NewMap()
	for _, dir := range c.View.Children(path.Join(c.Dir, "charts")) {
		file, err := c.File(path.Join(dir, helm.ValuesFile))
		if err != nil {
			continue
		}
		subchart := Chart{View: c.View, Dir: dir}
		subchartValues, _ := parsed.Parse(file.Data()) // Helm reports an invalid file when it loads the chart
		defaults.Fields[path.Base(dir)] = values.Merge(subchart.SubchartDefaults(parsed), subchartValues)
	}
	return defaults
}

// ValuesFilePaths returns the paths of ValuesFiles, relative to the root of the chart's source.
func (r *Release) ValuesFilePaths() []string {
	return lists.Map(r.ValuesFiles, func(n *yamltree.Node) string { return path.Clean(strings.TrimLeft(n.Value, "/")) })
}

// FilesWithDefaults returns the files in a packaged chart that supply what the release's own values leave unset, from
// weakest to strongest. It returns none if that is just the chart's values.yaml.
func (r *Release) FilesWithDefaults() ([]string, error) {
	added := r.RenderInput.GetChartValuesFiles()
	if len(added) == 0 {
		return r.ValuesFilePaths(), nil
	}
	names := []string{helm.ValuesFile}
	for _, file := range added {
		if strings.ContainsAny(file.GetPath(), "*?[") {
			return nil, errors.New("a pattern selects the chart's values files, so its defaults are not read")
		}
		names = append(names, file.GetPath())
	}
	return names, nil
}

// ChartDefaults returns the default values that a chart has for this release: its values files merged, or the
// chart's own values.yaml if the release names none.
func (r *Release) ChartDefaults(chart Chart, parsed *values.Cache) (*yamltree.Node, []*pawlv1.Problem) {
	names := r.ValuesFilePaths()
	nodes := r.ValuesFiles
	mayBeMissing := r.IgnoresMissingValuesFiles
	if len(names) == 0 {
		names = []string{path.Join(chart.Dir, helm.ValuesFile)}
		nodes = []*yamltree.Node{nil}
		mayBeMissing = true
	}
	var layers []*yamltree.Node
	var problems []*pawlv1.Problem
	for i, name := range names {
		if gitops.IsUnknown(nodes[i]) {
			const message = "a Secret or an unknown variable names this values file, so it is unknown"
			problems = append(problems, problem.Warning(r.VersionObject.At(nodes[i]), message))
			continue
		}
		file, err := chart.File(name)
		if mayBeMissing && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			problems = append(problems, problem.Error(r.VersionObject.At(nodes[i]), "the values file "+err.Error()))
			continue
		}
		layer, syntaxErr := parsed.Parse(file.Data())
		if syntaxErr != nil {
			problems = append(problems, problem.Error(problem.At(file.Path, syntaxErr.Line), syntaxErr.Message))
			continue
		}
		layers = append(layers, layer)
	}
	return values.Merge(layers...), problems
}
