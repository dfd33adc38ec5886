package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// snapshot is an installation at one moment. All requests share it, so it is never changed.
type snapshot struct {
	Repositories []*repository
	Sources      []*pawlv1.SourceHead
	Clusters     []*pawlv1.ObservationHead
	Destinations []*pawlv1.Destination
	// Controls and Troubles are in words.
	Controls []string
	Troubles []trouble
	// Stamp changes when what the matrix or a release's page shows does, and not with every round.
	Stamp string
	// JudgedAt is the time of the oldest of the repositories' latest rounds.
	JudgedAt time.Time

	lastEvent string
}

type repository struct {
	*pawlv1.Repository
	// Round and Judgement are nil until the first round.
	Round     *pawlv1.Round
	Judgement *pawlv1.RoundDecisions
	Matrix    *matrix.Matrix
	Requests  []*pawlv1.Deed
}

// trouble is something that is failing.
type trouble struct{ What, Why string }

func (s *snapshot) fail(what, why string) {
	if t := (trouble{what, why}); why != "" && !slices.Contains(s.Troubles, t) {
		s.Troubles = append(s.Troubles, t)
	}
}

func (s *snapshot) addControls(all []*pawlv1.Control) {
	for _, c := range all {
		said := text.DescribeControl(c)
		for _, r := range s.Repositories {
			if len(s.Repositories) > 1 && r.GetId() == c.GetScope().GetRepositoryId() {
				said = r.GetName() + ": " + said
			}
		}
		s.Controls = append(s.Controls, said)
	}
}

// finish works out what follows from all that has been read.
func (s *snapshot) finish() {
	parts := []string{s.lastEvent}
	for _, r := range s.Repositories {
		parts = append(parts, r.GetId(), r.Round.GetJudgementBlob(), r.Round.GetRevision())
		parts = append(parts, lists.Map(r.Requests, func(d *pawlv1.Deed) string {
			return fmt.Sprint(d.GetRequest().GetUrl(), d.GetRequest().GetTitle(), d.GetNote())
		})...)
		if at := r.Round.GetJudgedAt(); at != nil && (s.JudgedAt.IsZero() || at.AsTime().Before(s.JudgedAt)) {
			s.JudgedAt = at.AsTime()
		}
		if r.Round.GetRefused() {
			s.fail("Nothing is written to repository "+r.GetName(), r.Round.GetError())
		} else {
			s.fail("Repository "+r.GetName()+" cannot be read", r.Round.GetError())
		}
		for _, p := range r.Judgement.GetProblems() {
			if p.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR {
				s.fail(r.GetName()+": "+where(p.GetLocation()), p.GetMessage())
			}
		}
	}
	for _, source := range s.Sources {
		s.fail("Source "+source.GetSource().GetAddress(), source.GetError())
	}
	for _, cluster := range s.Clusters {
		s.fail("Cluster "+cluster.GetCluster(), cluster.GetError())
		s.fail("Write-backs to "+cluster.GetCluster(), cluster.GetWriteError())
	}
	for _, d := range s.Destinations {
		s.fail(fmt.Sprintf("Notifications to %s (%s waiting)", d.GetName(), text.Count(int(d.GetPending()), "message")), d.GetError())
	}
	s.Stamp = text.HashID(append(parts, fmt.Sprint(s.Troubles, s.Controls))...)
}

func where(at *pawlv1.Location) string {
	if at.GetLine() == 0 {
		return cmp.Or(at.GetFile(), "-")
	}
	return fmt.Sprintf("%s:%d", at.GetFile(), at.GetLine())
}
