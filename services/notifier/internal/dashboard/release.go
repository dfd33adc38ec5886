package dashboard

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const (
	// noNamespace stands in a URL for the namespace of a release that names none.
	noNamespace = "-"
	// answerWithin leaves time to fetch and render two charts.
	answerWithin = 20 * time.Second
	maxDiffLines = 5000
)

// releasePage lists a release's clusters, and goes into one of them.
type releasePage struct {
	frame
	Namespace, Name string
	Places          []place
	Chosen          place
	Explanations    []*pawlv1.Explanation
	Comparisons     []comparison
	// Others are the versions that it can be compared with besides.
	Others []string
	// The faults say why a part is missing.
	ExplainFault, DiffFault string
	History                 history
}

type place struct {
	*matrix.Cell
	Repository *repository
}

// URL is from the dashboard's top.
func (p place) URL() string {
	return releaseURL(p.Repository.GetName(), p.Namespace, p.Name, p.Cluster)
}

type comparison struct {
	*pawlv1.Comparison
	Resources []resource
}

type resource struct {
	*pawlv1.ResourceDiff
	Lines   []diffLine
	Omitted int
}

type diffLine struct{ Class, Text string }

func (d *dashboard) serveRelease(w http.ResponseWriter, r *http.Request) {
	namespace := r.PathValue("namespace")
	name := r.PathValue("name")
	query := r.URL.Query()
	p := &releasePage{frame: d.frame(r, "fleet", namespace+"/"+name), Namespace: namespace, Name: name}
	p.findPlaces()
	if len(p.Places) == 0 {
		d.render(w, r, http.StatusNotFound, "missing", p)
		return
	}
	p.choose(query.Get("repo"), query.Get("cluster"))
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	p.History = d.history(ctx, "", p.topic())
	if err := d.questions.Acquire(ctx, 1); err != nil {
		p.ExplainFault = "too many pages are being read at once"
		p.DiffFault = "too many pages are being read at once"
	} else {
		var explaining sync.WaitGroup
		explaining.Go(func() { d.explain(ctx, p) })
		d.compare(ctx, p, query.Get("to"))
		explaining.Wait()
		d.questions.Release(1)
	}
	d.render(w, r, http.StatusOK, "release", p)
}

func (p *releasePage) isNamed(c matrix.Cell) bool {
	return cmp.Or(c.Namespace, noNamespace) == p.Namespace && c.Name == p.Name
}

// findPlaces takes whole rows, so clusters that call the same release something else are there too.
func (p *releasePage) findPlaces() {
	for _, r := range p.Repositories {
		for _, row := range r.Matrix.Rows {
			if !slices.ContainsFunc(row.Cells, p.isNamed) {
				continue
			}
			for i := range row.Cells {
				p.Places = append(p.Places, place{&row.Cells[i], r})
			}
		}
	}
}

// choose takes the cluster that is worst off, of those that are asked for if it is still in any.
func (p *releasePage) choose(repository, cluster string) {
	candidates := p.Places
	for _, fits := range []func(place) bool{
		func(at place) bool { return at.Repository.GetName() == repository },
		func(at place) bool { return at.Cluster == cluster },
		func(at place) bool { return p.isNamed(*at.Cell) },
	} {
		if slices.ContainsFunc(candidates, fits) {
			candidates = slices.DeleteFunc(slices.Clone(candidates), func(at place) bool { return !fits(at) })
		}
	}
	cells := lists.Map(candidates, func(at place) *matrix.Cell { return at.Cell })
	p.Chosen = candidates[slices.Index(cells, matrix.MostUrgent(cells))]
}

func (p *releasePage) topic() topic {
	t := topic{names: []string{p.Name, p.Namespace + "/" + p.Name}}
	for _, at := range p.Places {
		t.repositories = append(t.repositories, at.Repository.GetId())
		t.clusters = append(t.clusters, at.Cluster)
		for _, pin := range at.Pins() {
			t.names = append(t.names, pin.Decision.GetName())
		}
	}
	t.names = lists.Set(t.names)
	return t
}

func (p place) selector() string { return strings.TrimPrefix(p.Namespace+"/"+p.Name, "/") }

func (d *dashboard) explain(ctx context.Context, p *releasePage) {
	answers, err := collect(d.policy.Explain(ctx, &pawlv1.ExplainRequest{RepositoryId: p.Chosen.Repository.GetId(), Release: p.Chosen.selector(), Cluster: p.Chosen.Cluster}))
	p.ExplainFault = status.Convert(err).Message()
	for _, answer := range answers {
		if e := answer.GetExplanation(); e != nil {
			p.Explanations = append(p.Explanations, e)
		} else {
			p.ExplainFault = "these sources have not been scanned: " + strings.Join(answer.GetUnscanned(), ", ")
		}
	}
	// The round's own decisions are better than nothing.
	if len(p.Explanations) == 0 {
		p.Explanations = lists.Map(p.Chosen.Pins(), func(pin matrix.Pin) *pawlv1.Explanation { return &pawlv1.Explanation{Decision: pin.Decision} })
	}
}

func (d *dashboard) compare(ctx context.Context, p *releasePage, to string) {
	decision := p.Chosen.Decision
	newer := slices.DeleteFunc([]string{decision.GetTarget(), decision.GetWithheld(), decision.GetLatest()}, func(v string) bool { return v == "" || v == decision.GetCurrent() })
	if decision.GetKind() != pawlv1.PinKind_PIN_KIND_CHART || len(newer) == 0 && to == "" {
		return
	}
	// Left to choose, the policy-engine judges the whole fleet and may not choose the target, but only it can respell a version.
	if p.Chosen.IsRespelled() {
		newer = nil
	}
	to = cmp.Or(to, cmp.Or(newer...))
	answers, err := collect(d.policy.Diff(ctx, &pawlv1.DiffRequest{RepositoryId: p.Chosen.Repository.GetId(), Release: p.Chosen.selector(), Cluster: p.Chosen.Cluster, To: to}))
	p.DiffFault = status.Convert(err).Message()
	p.Others = lists.Set(newer)
	room := maxDiffLines
	for _, answer := range answers {
		c := comparison{Comparison: answer.GetComparison()}
		for _, diff := range c.GetDiffs() {
			lines := slices.Collect(strings.Lines(diff.GetText()))
			shown := min(len(lines), room)
			room -= shown
			c.Resources = append(c.Resources, resource{diff, lists.Map(lines[:shown], newDiffLine), len(lines) - shown})
		}
		p.Comparisons, p.Others = append(p.Comparisons, c), slices.DeleteFunc(p.Others, func(v string) bool { return v == c.GetTo() })
	}
}

var lineClasses = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}

func newDiffLine(line string) diffLine {
	return diffLine{lineClasses[line[0]], strings.TrimSuffix(line, "\n")}
}

// Findings returns those of the chosen cluster's pins that are about it.
func (p *releasePage) Findings() (findings []*pawlv1.Finding) {
	for _, pin := range p.Chosen.Pins() {
		for _, f := range pin.Decision.GetFindings() {
			// On a shared pin, another cluster's finding is what blocks this one.
			if f.GetBlocking() || f.GetCluster() == "" || f.GetCluster() == p.Chosen.Cluster {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// Further returns a comparison's findings, less those that the round has too.
func (p *releasePage) Further(c *pawlv1.Comparison) []*pawlv1.Finding {
	known := p.Findings()
	return slices.DeleteFunc(slices.Clone(c.GetFindings()), func(f *pawlv1.Finding) bool {
		return slices.ContainsFunc(known, func(k *pawlv1.Finding) bool {
			return k.GetVersion() == f.GetVersion() && k.GetMessage() == f.GetMessage()
		})
	})
}

func collect[T any](stream grpc.ServerStreamingClient[T], err error) (all []*T, _ error) {
	for err == nil {
		var next *T
		next, err = stream.Recv()
		if err == nil {
			all = append(all, next)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, err
}
