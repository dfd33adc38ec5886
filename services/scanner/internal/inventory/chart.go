package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

// gitChart is a chart that is a folder. Flux names a source for it, and Helm Operator a URL.
type gitChart struct {
	source        flux.ID
	dir, url, ref string
}

// ChartRef is a chart that the repository does not hold. It is packaged, or has a GitURL.
type ChartRef struct {
	Packaged *pawlv1.ArchiveRequest

	GitURL   string
	Revision git.Revision
	// Paths are the folders and files that are wanted of it.
	Paths []string
}

// Fetched is what a ChartRef led to.
type Fetched struct {
	Files git.Memory
	// Name says what it is to a person.
	Name string
	// Err is why there is nothing.
	Err error
}

// chartView is where a chart's files can be read. Its valuesFiles are relative to the view.
type chartView struct {
	*origin.View
	dir string
}

// ownChart returns a chart that is in this repository. Its view is nil for any other.
func (s *stock) ownChart(t *trail) chartView {
	switch git := t.git; {
	case git == nil:
	case git.source.Kind != "":
		if offer := s.fleet.Offer(t.holder.Unit.Cluster, git.source, git.dir); !offer.IsSiblings {
			return chartView{offer.View, git.dir}
		}
	case git.url == "":
		// A FluxHelmRelease is relative to the operator's --git-charts-path.
		for _, dir := range []string{path.Join("charts", git.dir), git.dir} {
			if view := s.fleet.Whole(); view.IsDir(dir) {
				return chartView{view, dir}
			}
		}
	case flux.SameRepository(git.url, s.URL) && (git.ref == "" || git.ref == s.repository.Branch) ||
		s.fleet.Whole().Entry(path.Join(git.dir, "Chart.yaml")).Path != "":
		return chartView{s.fleet.Whole(), git.dir}
	}
	return chartView{}
}

func (t *trail) chartRef() (*ChartRef, error) {
	switch chart := t.git; {
	case chart == nil && t.release.GetSource() == nil:
		return nil, errors.New(t.release.GetUnresolved().GetMessage())
	case chart == nil && (flux.IsUnknown(t.version) || flux.IsUnknown(t.digest)):
		return nil, errors.New("its version is unknown")
	case chart == nil:
		return &ChartRef{Packaged: source.Written(t.release)}, nil
	case flux.IsUnknown(t.chart):
		return nil, errors.New("a Secret or an unknown variable says where it is")
	case chart.url != "":
		revision := git.Revision{Name: cmp.Or(chart.ref, "master")}
		if len(chart.ref) == 40 && strings.Trim(chart.ref, "0123456789abcdef") == "" {
			revision = git.Revision{Commit: chart.ref}
		}
		return &ChartRef{GitURL: chart.url, Revision: revision, Paths: []string{chart.dir}}, nil
	case chart.source.Kind == "":
		return nil, fmt.Errorf("there is no folder charts/%s", chart.dir)
	}
	repository := t.holder.Unit.Cluster.Find(t.git.source)
	if repository == nil || repository.ID.Kind != flux.GitRepository || flux.IsUnknown(repository.Spec("url")) || flux.IsUnknown(repository.Spec("ref")) {
		return nil, fmt.Errorf("%s is not a git repository whose URL is in git", t.git.source)
	}
	return &ChartRef{GitURL: repository.Spec().Text("url"), Revision: revisionOf(repository.Spec("ref")), Paths: append(t.valuesFiles(), t.git.dir)}, nil
}

// revisionOf keeps Flux's order: commit, name, semver, tag, branch.
func revisionOf(ref *yamltree.Node) git.Revision {
	switch {
	case ref.Text("commit") != "":
		return git.Revision{Commit: ref.Text("commit"), Name: ref.Text("branch")}
	case ref.Text("name") != "":
		return git.Revision{Name: ref.Text("name")}
	case ref.Text("semver") != "":
		return git.Revision{Range: ref.Text("semver")}
	case ref.Text("tag") != "":
		return git.Revision{Name: "refs/tags/" + ref.Text("tag")}
	}
	return git.Revision{Name: "refs/heads/" + cmp.Or(ref.Text("branch"), "master")}
}

func (t *trail) valuesFileNodes() []*yamltree.Node {
	if single := t.chart.Get("valuesFile"); single.Text() != "" {
		return slices.Concat([]*yamltree.Node{single}, t.chart.List("valuesFiles"))
	}
	return t.chart.List("valuesFiles")
}

func (t *trail) valuesFiles() []string {
	return lists.Map(t.valuesFileNodes(), func(n *yamltree.Node) string { return path.Clean(strings.TrimLeft(n.Value, "/")) })
}

// file returns fs.ErrNotExist for a file that is surely not there.
func (c chartView) file(name string) (*origin.File, error) {
	_, file, err := c.Resolve(name)
	switch {
	case err != nil:
		return nil, absentError{fmt.Errorf("%s %w", name, err)}
	case file == nil:
		return nil, absentError{fmt.Errorf("%s is a folder", name)}
	case file.Err != nil:
		return nil, fmt.Errorf("%s: %w", name, file.Err)
	}
	return file, nil
}

type absentError struct{ error }

func (absentError) Is(target error) bool { return target == fs.ErrNotExist }

// content returns all of the chart. One in git may be a folder or an archive.
func (c chartView) content() (helm.Files, error) {
	dir, archive, err := c.Resolve(c.dir)
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.dir, err)
	}
	if archive != nil {
		return helm.Unpack(archive.Content)
	}
	content := helm.Files{}
	budget := sizelimit.Budget{What: "the chart in " + dir, Bytes: sizelimit.Chart}
	for name := range c.All() {
		if !origin.Within(name, dir) {
			continue
		}
		file, err := c.file(name)
		if err == nil {
			content[strings.TrimPrefix(name, dir+"/")] = file.Content
			err = budget.Spend(int64(len(file.Content)))
		}
		if isTooLarge(err) {
			return nil, err
		}
	}
	return content, nil
}

func isTooLarge(err error) bool { return errors.As(err, new(sizelimit.ExceededError)) }
