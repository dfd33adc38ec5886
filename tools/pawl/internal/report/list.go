package report

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// List is the result of pawl list.
type List struct {
	common
	Releases []Release `json:"releases"`
	Images   []Image   `json:"images"`

	// ShowsImages has the table list them in the place of releases.
	ShowsImages bool `json:"-"`
}

// Image is one use of an image. Image is empty where that is the chart's default.
type Image struct {
	Cluster    string   `json:"cluster"`
	Kind       string   `json:"kind"`
	Namespace  string   `json:"namespace"`
	Name       string   `json:"name"`
	Path       string   `json:"path"`
	Image      string   `json:"image"`
	Tag        string   `json:"tag"`
	Digest     string   `json:"digest,omitempty"`
	Pin        Location `json:"pin"`
	Repository string   `json:"repository"`
}

// ReleaseRef names a release.
type ReleaseRef struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart"`
	Source    string `json:"source"`
}

func releaseRef(r *pawlv1.Release) ReleaseRef {
	return ReleaseRef{r.GetCluster(), r.GetNamespace(), r.GetName(), r.GetChart(), r.GetSource().GetUrl()}
}

// Release is a release with its version.
type Release struct {
	ReleaseRef
	Version    string    `json:"version"`
	Pin        *Location `json:"pin,omitempty"`
	Repository string    `json:"repository"`
}

// NewList returns an empty list.
func NewList() *List { return &List{common: newCommon(), Releases: []Release{}, Images: []Image{}} }

// AddReleases adds a page of the current repository.
func (l *List) AddReleases(releases []*pawlv1.Release, problems []*pawlv1.Problem) {
	for _, r := range releases {
		release := Release{
			ReleaseRef: releaseRef(r),
			Version:    r.GetVersion(), Repository: l.current().Name,
		}
		if r.GetPin() != nil {
			release.Pin = new(location(r.GetPin()))
		}
		l.Releases = append(l.Releases, release)
	}
	l.addProblems(problems)
}

// AddImages adds a page of the current repository.
func (l *List) AddImages(images []*pawlv1.Image) {
	for _, i := range images {
		l.Images = append(l.Images, Image{
			i.GetCluster(), i.GetKind(), i.GetNamespace(), i.GetName(), i.GetPath(), i.GetRepository(), i.GetTag(), i.GetDigest(), location(i.GetPin()), l.current().Name,
		})
	}
}

func (l *List) showImages(p *ui.Printer) {
	p.Table([]string{"CLUSTER", "NAMESPACE", "OBJECT", "PATH", "IMAGE", "TAG", "PIN"}, lists.Map(l.Images, func(i Image) ui.Row {
		return ui.Row{Cells: []string{i.Cluster, i.Namespace, i.Kind + "/" + i.Name, i.Path, i.Image, i.Tag, l.where(i.Repository, i.Pin)}}
	}))
	l.showProblems(p)
	if len(l.Images) == 0 {
		p.Gap()
		p.Line(ui.Plain, "No images were found.")
	}
}

// Show implements ui.Result.
func (l *List) Show(p *ui.Printer) {
	if l.ShowsImages {
		l.showImages(p)
		return
	}
	p.Table([]string{"CLUSTER", "NAMESPACE", "RELEASE", "CHART", "VERSION", "PIN"}, lists.Map(l.Releases, func(r Release) ui.Row {
		pin := ""
		if r.Pin != nil {
			pin = l.where(r.Repository, *r.Pin)
		}
		return ui.Row{Cells: []string{r.Cluster, r.Namespace, r.Name, r.Chart, r.Version, pin}}
	}))
	l.showProblems(p)
	if len(l.Releases) == 0 {
		l.showEmpty(p)
	}
}

func (c *common) showEmpty(p *ui.Printer) {
	if slices.ContainsFunc(c.Repositories, func(r *Repository) bool { return r.Error == "" }) {
		p.Gap()
		p.Line(ui.Plain, "No HelmReleases were found.")
	}
}
