package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/timeline"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// noNamespace stands in a URL for the namespace of a release that has none.
const noNamespace = "-"

// releasePage is the data of the page that lists a release's clusters, and shows the details for one of them.
type releasePage struct {
	frame
	// Namespace and Name are as the URL has them.
	Namespace, Name string
	Instances       []instance
	// Chosen is the instance that Explanation and Diff are about.
	Chosen      instance
	Explanation explanation
	Diff        renderedDiff
	History     history
}

// instance is a release in one cluster.
type instance struct {
	*matrix.Cell
	Repository *repository
}

// URL returns the instance's page, relative to the front page.
func (i instance) URL() string {
	return releaseURL(i.Repository.GetName(), i.Namespace, i.Name, i.Cluster)
}

// selector returns the release's name as the policy-engine's API takes it.
func (i instance) selector() string { return strings.TrimPrefix(i.Namespace+"/"+i.Name, "/") }

// releaseURL returns a release's page, relative to the front page. cluster may be empty.
func releaseURL(repository, namespace, name, cluster string) string {
	address := "releases/" + url.PathEscape(cmp.Or(namespace, noNamespace)) + "/" + url.PathEscape(name) +
		"?repo=" + url.QueryEscape(repository)
	if cluster != "" {
		address += "&cluster=" + url.QueryEscape(cluster)
	}
	return address
}

func (d *dashboard) serveRelease(w http.ResponseWriter, r *http.Request) {
	namespace := r.PathValue("namespace")
	name := r.PathValue("name")
	query := r.URL.Query()
	p := &releasePage{frame: d.newFrame(r, "fleet", namespace+"/"+name), Namespace: namespace, Name: name}
	p.Instances = p.findInstances()
	if len(p.Instances) == 0 {
		d.render(w, r, http.StatusNotFound, "missing", p)
		return
	}
	p.Chosen = p.chooseInstance(query.Get("repo"), query.Get("cluster"))
	ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
	defer cancel()
	p.History = d.readHistory(ctx, query.Get("before"), p.historyFilter())
	p.Explanation, p.Diff = d.queryEngine(ctx, p.Chosen, query.Get("to"))
	d.render(w, r, http.StatusOK, "release", p)
}

// queryEngine asks the policy-engine for an explanation and a diff at the same time.
func (d *dashboard) queryEngine(ctx context.Context, chosen instance, to string) (explanation, renderedDiff) {
	if err := d.engineQueries.Acquire(ctx, 1); err != nil {
		const busy = "too many pages are being read at once"
		return explanation{Error: busy}, renderedDiff{Error: busy}
	}
	defer d.engineQueries.Release(1)
	var explained explanation
	var explaining sync.WaitGroup
	explaining.Go(func() { explained = d.explain(ctx, chosen) })
	diff := d.diff(ctx, chosen, to)
	explaining.Wait()
	return explained, diff
}

// hasPageName reports whether a cell has the namespace and the name in the page's URL.
func (p *releasePage) hasPageName(cell matrix.Cell) bool {
	return cmp.Or(cell.Namespace, noNamespace) == p.Namespace && cell.Name == p.Name
}

// findInstances returns whole rows of the matrix, so it includes clusters that give the release another name.
func (p *releasePage) findInstances() []instance {
	var instances []instance
	for _, repo := range p.Repositories {
		for _, row := range repo.Matrix.Rows {
			isShownAsPage := row.Namespace == p.Namespace && row.CommonName == p.Name
			if !isShownAsPage && !slices.ContainsFunc(row.Cells, p.hasPageName) {
				continue
			}
			for i := range row.Cells {
				instances = append(instances, instance{Cell: &row.Cells[i], Repository: repo})
			}
		}
	}
	return instances
}

// chooseInstance returns the most urgent instance. It prefers the requested repository, then the requested cluster,
// then the page's own name, and ignores a preference that no instance meets, as in an outdated link.
func (p *releasePage) chooseInstance(repository, cluster string) instance {
	candidates := prefer(p.Instances, func(i instance) bool { return i.Repository.GetName() == repository })
	candidates = prefer(candidates, func(i instance) bool { return i.Cluster == cluster })
	candidates = prefer(candidates, func(i instance) bool { return p.hasPageName(*i.Cell) })
	cells := lists.Map(candidates, func(i instance) *matrix.Cell { return i.Cell })
	return candidates[slices.Index(cells, matrix.MostUrgent(cells))]
}

// prefer returns the instances that are preferred, or all the instances if none is.
func prefer(instances []instance, isPreferred func(instance) bool) []instance {
	if !slices.ContainsFunc(instances, isPreferred) {
		return instances
	}
	return slices.DeleteFunc(slices.Clone(instances), func(i instance) bool { return !isPreferred(i) })
}

// historyFilter selects what concerns the page's instances, and no other release of the same chart or name.
func (p *releasePage) historyFilter() historyFilter {
	// The key is a repository's id. The key "" is for the events that concern every repository.
	releases := map[string][]timeline.Release{}
	for _, found := range p.Instances {
		release := timeline.Release{Cluster: found.Cluster, Namespace: found.Namespace, Name: found.Name}
		ids := []string{"", found.Repository.GetId()}
		for _, pin := range found.Pins() {
			release.Contents = append(release.Contents, pin.Decision.GetName())
			if member, err := p.findRepository(repopath.Member(pin.Decision.GetLocation().GetFile())); err == nil {
				ids = append(ids, member.GetId())
			}
		}
		for _, id := range lists.Set(ids) {
			releases[id] = append(releases[id], release)
		}
	}
	return func(event *pawlv1.Event) *pawlv1.Event {
		return timeline.Narrow(event, timeline.OfReleases(releases[event.GetRepository().GetId()]))
	}
}

// Objections returns what stands against the chosen instance's updates, apart from its Findings.
func (p *releasePage) Objections() []string {
	var objections []string
	if p.Chosen.Is(matrix.Unhealthy) {
		objections = append(objections, "its health is "+p.Chosen.HealthWithReason())
	}
	for _, pin := range p.Chosen.Pins() {
		for _, objection := range pin.Objections() {
			objections = append(objections, pin.Decision.GetName()+": "+objection)
		}
	}
	return objections
}

// Unknowns says in which clusters the release may exist without being listed.
func (p *releasePage) Unknowns() []string {
	var unknowns []string
	for _, repo := range p.Repositories {
		hasRelease := slices.ContainsFunc(p.Instances, func(i instance) bool { return i.Repository == repo })
		if why := repo.WhyUndecided(); why != "" && len(p.Instances) == 0 {
			unknowns = append(unknowns, why)
		} else if hasRelease || len(p.Instances) == 0 {
			unknowns = append(unknowns, repo.Matrix.Unknowns()...)
		}
	}
	return unknowns
}

// Findings returns the latest round's findings that matter to the chosen instance.
func (p *releasePage) Findings() []*pawlv1.Finding {
	var findings []*pawlv1.Finding
	for _, pin := range p.Chosen.Pins() {
		for _, finding := range pin.Decision.GetFindings() {
			// If clusters share a pin, a blocking finding in another cluster blocks the chosen cluster too.
			if finding.GetBlocking() || finding.GetCluster() == "" || finding.GetCluster() == p.Chosen.Cluster {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// ExtraFindings returns the findings of a comparison that are not among the round's Findings.
func (p *releasePage) ExtraFindings(c *pawlv1.Comparison) []*pawlv1.Finding {
	shown := p.Findings()
	var extra []*pawlv1.Finding
	for _, finding := range c.GetFindings() {
		isShown := slices.ContainsFunc(shown, func(other *pawlv1.Finding) bool {
			return other.GetVersion() == finding.GetVersion() && other.GetMessage() == finding.GetMessage()
		})
		if !isShown {
			extra = append(extra, finding)
		}
	}
	return extra
}
