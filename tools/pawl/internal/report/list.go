package report

import (
	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// List is the result of pawl list.
type List struct {
	repositorySet
	Releases []Release `json:"releases"`
	Images   []Image   `json:"images"`

	// ShowsImages makes the table list images instead of releases.
	ShowsImages bool `json:"-"`
}

// Image is one use of an image by a release or a workload.
type Image struct {
	Cluster   string `json:"cluster"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Path      string `json:"path"`
	// Image is the image's repository. It is empty if the release uses the chart's default.
	Image      string   `json:"image"`
	Tag        string   `json:"tag"`
	Digest     string   `json:"digest,omitempty"`
	Pin        Location `json:"pin"`
	Repository string   `json:"repository"`
}

// ReleaseRef identifies a release.
type ReleaseRef struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart"`
	Source    string `json:"source"`
	// Tool is "flux" or "argocd".
	Tool string `json:"tool"`
}

var toolNames = map[pawlv1.Tool]string{pawlv1.Tool_TOOL_UNSPECIFIED: "flux", pawlv1.Tool_TOOL_ARGO_CD: "argocd"}

func newReleaseRef(release *pawlv1.Release) ReleaseRef {
	return ReleaseRef{
		Cluster:   release.GetCluster(),
		Namespace: release.GetNamespace(),
		Name:      release.GetName(),
		Chart:     release.GetChart(),
		Source:    release.GetSource().GetUrl(),
		Tool:      toolNames[release.GetTool()],
	}
}

// Release is a release with its version.
type Release struct {
	ReleaseRef
	Version    string    `json:"version"`
	Pin        *Location `json:"pin,omitempty"`
	Repository string    `json:"repository"`
}

// NewList returns an empty list.
func NewList() *List {
	return &List{repositorySet: newRepositorySet(), Releases: []Release{}, Images: []Image{}}
}

// AddReleases adds a page of the current repository's releases and problems.
func (l *List) AddReleases(page *pawlv1.ListReleasesResponse) {
	for _, release := range page.GetReleases() {
		added := Release{
			ReleaseRef: newReleaseRef(release),
			Version:    release.GetVersion(),
			Repository: l.current().Name,
		}
		if pin := release.GetPin(); pin != nil {
			added.Pin = new(newLocation(pin))
		}
		l.Releases = append(l.Releases, added)
	}
	l.addProblems(page.GetProblems()...)
}

// AddImages adds a page of the current repository's images.
func (l *List) AddImages(page *pawlv1.ListImagesResponse) {
	for _, image := range page.GetImages() {
		l.Images = append(l.Images, Image{
			Cluster:    image.GetCluster(),
			Kind:       image.GetKind(),
			Namespace:  image.GetNamespace(),
			Name:       image.GetName(),
			Path:       image.GetPath(),
			Image:      image.GetRepository(),
			Tag:        image.GetTag(),
			Digest:     image.GetDigest(),
			Pin:        newLocation(image.GetPin()),
			Repository: l.current().Name,
		})
	}
}

// Show implements ui.Result.
func (l *List) Show(p *ui.Printer) {
	if l.ShowsImages {
		l.showImages(p)
	} else {
		l.showReleases(p)
	}
}

func (l *List) showReleases(p *ui.Printer) {
	rows := lists.Map(l.Releases, func(r Release) ui.Row {
		pin := ""
		if r.Pin != nil {
			pin = l.formatLocation(r.Repository, *r.Pin)
		}
		return ui.Row{Cells: []string{r.Cluster, r.Namespace, r.Name, r.Chart, r.Version, pin}}
	})
	p.Table([]string{"CLUSTER", "NAMESPACE", "RELEASE", "CHART", "VERSION", "PIN"}, rows)
	l.showProblems(p)
	if len(l.Releases) == 0 {
		l.showNoReleases(p)
	}
}

func (l *List) showImages(p *ui.Printer) {
	rows := lists.Map(l.Images, func(i Image) ui.Row {
		pin := l.formatLocation(i.Repository, i.Pin)
		return ui.Row{Cells: []string{i.Cluster, i.Namespace, i.Kind + "/" + i.Name, i.Path, i.Image, i.Tag, pin}}
	})
	p.Table([]string{"CLUSTER", "NAMESPACE", "OBJECT", "PATH", "IMAGE", "TAG", "PIN"}, rows)
	l.showProblems(p)
	if len(l.Images) == 0 {
		p.Gap()
		p.Line(ui.Plain, "No images were found.")
	}
}
