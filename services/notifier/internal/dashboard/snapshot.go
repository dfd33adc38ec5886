package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/matrix"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// snapshot is an installation at one moment. All requests share it, so it is never changed once it is built.
type snapshot struct {
	Repositories []*repository
	Sources      []*pawlv1.SourceHead
	Clusters     []*pawlv1.ObservationHead
	Destinations []*pawlv1.Destination
	// Controls describes each control that is in force, except for the approvals whose version is in git.
	Controls      []string
	UsedApprovals []string
	Failures      []failure
	// Warnings are the failing calls that no update depends on.
	Warnings []failure
	// Unanswered is true for each service whose part of the snapshot is not known.
	Unanswered map[server.Name]bool
	// Stamp is a hash that changes when the content of the matrix or of a release's page changes. A round that
	// decides nothing new leaves it the same.
	Stamp string

	// decidedAt is the time of the oldest of the repositories' latest rounds.
	decidedAt     time.Time
	newestEventID string
}

// repository is what a snapshot holds about one repository.
type repository struct {
	*pawlv1.Repository
	// Round and Decisions are nil until the first round.
	Round        *pawlv1.Round
	Decisions    *pawlv1.RoundDecisions
	Matrix       *matrix.Matrix
	PullRequests []*pawlv1.Deed

	writeFailure matrix.WriteFailure
	// matrixInputs identifies what Matrix was built from.
	matrixInputs string
}

// WhyUndecided says why nothing is known of the repository's releases, or returns "".
func (r *repository) WhyUndecided() string {
	switch {
	case r.Round == nil:
		return "Waiting for the first round of " + r.GetName()
	case r.Decisions == nil && r.Round.GetError() != "":
		return "The releases of " + r.GetName() + " are not known: " + r.Round.GetError()
	}
	return ""
}

// failure is something that is failing, such as a source or a service.
type failure struct {
	What, Why string
}

// Freshness says, for a page's header, when the decisions were made.
func (s *snapshot) Freshness() string {
	if s.decidedAt.IsZero() {
		return "No round yet"
	}
	return "Decided " + s.decidedAt.UTC().Format("2 Jan 15:04:05 MST")
}

// Lacks reports whether a service did not answer.
func (s *snapshot) Lacks(service server.Name) bool { return s.Unanswered[service] }

// matrices returns every repository's matrix.
func (s *snapshot) matrices() []*matrix.Matrix {
	return lists.Map(s.Repositories, func(repo *repository) *matrix.Matrix { return repo.Matrix })
}

// findRepository returns the repository with a name, or an error that lists the names.
func (s *snapshot) findRepository(name string) (*repository, error) {
	names := lists.Map(s.Repositories, (*repository).GetName)
	if i := slices.Index(names, name); i >= 0 {
		return s.Repositories[i], nil
	}
	return nil, fmt.Errorf("no repository is named %s; the repositories are %s", name, text.List(names, 8))
}

// addFailure adds a failure, unless why is empty or the failure is already listed.
func (s *snapshot) addFailure(what, why string) {
	added := failure{What: what, Why: why}
	if why != "" && !slices.Contains(s.Failures, added) {
		s.Failures = append(s.Failures, added)
	}
}

func (s *snapshot) addControls(controls []*pawlv1.Control) {
	for _, control := range controls {
		description := text.DescribeControl(control)
		for _, repo := range s.Repositories {
			if len(s.Repositories) > 1 && repo.GetId() == control.GetScope().GetRepositoryId() {
				description = repo.GetName() + ": " + description
			}
		}
		if matrix.IsUsedApproval(control, s.matrices()...) {
			s.UsedApprovals = append(s.UsedApprovals, description)
		} else {
			s.Controls = append(s.Controls, description)
		}
	}
}

// finish fills in what is derived from the data that has been read.
func (s *snapshot) finish() {
	s.addReportedFailures()
	s.addPinErrors()
	s.decidedAt = s.oldestRoundTime()
	s.Stamp = s.computeStamp()
}

// addReportedFailures adds the errors that the rounds, sources, clusters and destinations report.
func (s *snapshot) addReportedFailures() {
	for _, repo := range s.Repositories {
		if repo.Round.GetRefused() {
			s.addFailure("Nothing is written to repository "+repo.GetName(), repo.Round.GetError())
		} else {
			s.addFailure("Repository "+repo.GetName()+" cannot be read", repo.Round.GetError())
		}
		s.addFailure("Writing to "+repo.GetName(), repo.writeFailure.Commits)
		s.addFailure("The pull requests of "+repo.GetName(), repo.writeFailure.PullRequests)
		for _, problem := range repo.Decisions.GetProblems() {
			if problem.GetSeverity() == pawlv1.Severity_SEVERITY_ERROR {
				s.addFailure(repo.GetName()+": "+formatLocation(problem.GetLocation()), problem.GetMessage())
			}
		}
	}
	for _, source := range s.Sources {
		s.addFailure("Source "+source.GetSource().GetAddress(), cmp.Or(source.GetError(), source.GetDownloadError()))
	}
	for _, cluster := range s.Clusters {
		s.addFailure("Cluster "+cluster.GetCluster(), cluster.GetError())
		s.addFailure("Write-backs to "+cluster.GetCluster(), cluster.GetWriteError())
	}
	for _, destination := range s.Destinations {
		pending := text.Count(int(destination.GetPending()), "message")
		what := fmt.Sprintf("Notifications to %s (%s waiting)", destination.GetName(), pending)
		s.addFailure(what, destination.GetError())
	}
}

// addPinErrors adds the pins in the state error whose cause is not listed yet, so that no error is left out of the
// failures. Pins with the same reason share an entry.
func (s *snapshot) addPinErrors() {
	causes := lists.Map(s.Failures, func(listed failure) string { return listed.Why })
	for _, source := range s.Sources {
		// A pin's reason has the source's error after other words than these.
		if _, cause, hasCause := strings.Cut(source.GetDownloadError(), ": "); hasCause {
			causes = append(causes, cause)
		}
	}
	for _, repo := range s.Repositories {
		for _, reason := range repo.Matrix.Reasons(func(pin matrix.Pin) bool { return pin.State == matrix.Error }) {
			if !slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(reason.Text, cause) }) {
				s.addFailure(reason.Subject()+" in "+text.List(reason.Clusters, 3), reason.Text)
				causes = append(causes, reason.Text)
			}
		}
	}
}

func (s *snapshot) oldestRoundTime() time.Time {
	var oldest time.Time
	for _, repo := range s.Repositories {
		at := repo.Round.GetJudgedAt()
		if at == nil {
			continue
		}
		if oldest.IsZero() || at.AsTime().Before(oldest) {
			oldest = at.AsTime()
		}
	}
	return oldest
}

func (s *snapshot) computeStamp() string {
	parts := []string{s.newestEventID}
	for _, repo := range s.Repositories {
		parts = append(parts, repo.GetId(), repo.Round.GetJudgementBlob(), repo.Round.GetRevision())
		for _, pullEvent := range repo.PullRequests {
			pullRequest := pullEvent.GetRequest()
			parts = append(parts, pullRequest.GetUrl()+pullRequest.GetTitle()+pullEvent.GetNote())
		}
	}
	parts = append(parts, fmt.Sprint(s.Failures, s.Warnings, s.Controls, s.UsedApprovals))
	return text.HashID(parts...)
}

// formatLocation returns FILE:LINE, or as much of that as is known.
func formatLocation(at *pawlv1.Location) string {
	if at.GetLine() == 0 {
		return cmp.Or(at.GetFile(), "-")
	}
	return fmt.Sprintf("%s:%d", at.GetFile(), at.GetLine())
}
