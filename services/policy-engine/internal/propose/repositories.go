package propose

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/schedule"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/audience"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// This file divides the round of a fleet that has several repositories into what each repository is to get.

// withPullRequestsByRepository is withPullRequests for each repository, which has its own pull requests and limit.
func withPullRequestsByRepository(round *decide.Round, changes *changeBuilder) FinalRound {
	whole := FinalRound{Needs: round.Needs(), parts: map[*fleet.Repository]FinalRound{}}
	pins := map[*decide.Decided]FinalPin{}
	for _, repository := range round.Fleet.Repositories {
		part := withPullRequests(round.Within(repository), changes)
		whole.parts[repository] = part
		whole.PullRequests = whole.PullRequests || part.PullRequests
		whole.Incomplete = whole.Incomplete || part.Incomplete
		whole.validUntil = schedule.Earlier(whole.validUntil, part.validUntil)
		whole.addDates(part.dates, part.awaitsDates)
		for _, pin := range part.Pins {
			pins[pin.Decided] = pin
		}
	}
	whole.Pins = lists.Map(round.Pins, func(decided *decide.Decided) FinalPin { return pins[decided] })
	return whole
}

// splitResult returns the value of Result.Parts.
func splitResult(whole Result, round *decide.Round, final FinalRound, changes *changeBuilder) map[string]Result {
	parts := map[string]Result{}
	f := round.Fleet
	for _, repository := range f.Repositories {
		own := round.Within(repository)
		part := whole
		part.Decisions = slices.DeleteFunc(slices.Clone(whole.Decisions), func(decision *pawlv1.Decision) bool {
			return f.Pin(decision.GetId()).Repository != repository
		})
		part.Problems = slices.DeleteFunc(slices.Clone(whole.Problems), func(found *pawlv1.Problem) bool {
			return f.RepositoryOf(found.GetLocation().GetFile()) != repository
		})
		part.Change = changes.build(commitUpdates(own), commitFixes(own))
		part.Proposals = final.parts[repository].proposals
		part.UsesPullRequests = own.Fleet.UsesPullRequests
		part.PullRequests = final.parts[repository].PullRequests || round.ReadsAllPullRequests
		part.Listing = changes.listingOf(repository)
		part.OtherListings = changes.otherListings(part.Proposals)
		if repository != f.Repository {
			part.adaptTo(audience.Member{
				Name:            repository.Name,
				Root:            f.Inputs.RepositoryName,
				ForeignProblems: foreignProblems(f, repository, whole.Problems),
			})
		}
		parts[repository.Name] = part
	}
	return parts
}

// foreignProblems returns the errors outside a repository that the reasons for its pins may quote. The root's problems
// that stop a single release are not among them, because whoever owns that release needs them.
func foreignProblems(f *fleet.Fleet, repository *fleet.Repository, problems []*pawlv1.Problem) []string {
	isHarmless := func(found *pawlv1.Problem) bool {
		isInRoot := f.RepositoryOf(found.GetLocation().GetFile()) == f.Repository
		return found.GetSeverity() != pawlv1.Severity_SEVERITY_ERROR || (isInRoot && !found.GetHidesPins())
	}
	problems = slices.DeleteFunc(slices.Clone(problems), isHarmless)
	problems = append(problems, f.Repository.PolicyError, f.Repository.RollbackError)
	for _, cluster := range f.Inputs.Inventory.GetClusters() {
		problems = append(problems, cluster.GetIncomplete())
	}
	var foreign []string
	for _, found := range problems {
		if found != nil && f.RepositoryOf(found.GetLocation().GetFile()) != repository {
			foreign = append(foreign, problem.String(found))
		}
	}
	return lists.Set(foreign)
}

// adaptTo gives a member's change and proposals the paths of that member, and leaves out what its readers may not see.
// git-committer does the same with the decisions, for the tracking issue.
func (r *Result) adaptTo(member audience.Member) {
	r.PrivateText = &pawlv1.PrivateText{Messages: r.PrivateText.GetMessages(), ForeignProblems: member.ForeignProblems}
	if r.Change != nil {
		r.Change = adaptChange(r.Change, member)
	}
	r.Proposals = lists.Map(r.Proposals, func(proposal *pawlv1.Proposal) *pawlv1.Proposal {
		proposal = audience.Relocate(member, proposal)
		adaptFixDiffs(proposal.GetChange(), member)
		return proposal
	})
	replaceTexts(r.Proposals, member.Text)
}

func adaptChange(change *pawlv1.Change, member audience.Member) *pawlv1.Change {
	adapted := audience.Relocate(member, &pawlv1.Change{Updates: change.GetUpdates()})
	adapted.Preconditions = change.GetPreconditions()
	adaptFixDiffs(adapted, member)
	replaceTexts([]*pawlv1.Proposal{{Change: adapted}}, member.Text)
	return adapted
}

func adaptFixDiffs(change *pawlv1.Change, member audience.Member) {
	for _, update := range change.GetUpdates() {
		if fix := update.GetFix(); fix != nil {
			fix.Diff = member.Diff(fix.GetDiff())
		}
	}
}

// splitByRepository leaves a change with the file preconditions of its own repository, and gives it those of each other
// repository that one of its updates rests on.
func (b *changeBuilder) splitByRepository(change *pawlv1.Change, fixes fixesByPin) {
	own := b.fleet.Pin(change.GetUpdates()[0].GetPinId()).Repository
	restingPins := map[*fleet.Repository][]string{}
	for _, update := range change.GetUpdates() {
		for repository := range b.repositoriesUnder(b.fleet.Pin(update.GetPinId()), fixes) {
			restingPins[repository] = append(restingPins[repository], update.GetPinId())
		}
	}
	preconditions := change.GetPreconditions()
	files := b.byRepository(preconditions.GetFiles())
	preconditions.Files = files[own]
	preconditions.Listing = b.listingOf(own)
	for _, repository := range b.fleet.Repositories {
		if repository != own && restingPins[repository] != nil {
			preconditions.Repositories = append(preconditions.Repositories, &pawlv1.RepositoryPreconditions{
				RepositoryId: repository.ID,
				Files:        files[repository],
				Listing:      b.listingOf(repository),
				PinIds:       restingPins[repository],
			})
		}
	}
}

// repositoriesUnder returns the repositories that a pin's update rests on: the root, which has the policy, and those
// with the files of its fix, of the releases that change with it, and of the same release in any cluster.
func (b *changeBuilder) repositoriesUnder(pin *fleet.Pin, fixes fixesByPin) map[*fleet.Repository]bool {
	found := map[*fleet.Repository]bool{b.fleet.Repository: true}
	add := func(paths ...string) {
		for _, path := range paths {
			found[b.fleet.RepositoryOf(path)] = true
		}
	}
	for _, m := range slices.Concat(b.sameReleases(map[*fleet.Pin]bool{pin: true}), pin.Touched()) {
		add(m.Location.GetFile(), m.PinLocation.GetFile())
		if m.Pin != nil {
			add(m.Pin.Spec.GetDependsOn()...)
		}
	}
	if result := fixes[pin]; result != nil {
		add(result.Files...)
	}
	return found
}

// byRepository sorts files of the fleet by repository, and gives them the paths that they have there.
func (b *changeBuilder) byRepository(files []*pawlv1.FileState) map[*fleet.Repository][]*pawlv1.FileState {
	sorted := map[*fleet.Repository][]*pawlv1.FileState{}
	for _, file := range files {
		repository := b.fleet.RepositoryOf(file.GetPath())
		if repository.Name != "" {
			_, path := repopath.Split(file.GetPath())
			file = &pawlv1.FileState{Path: path, Blob: file.GetBlob()}
		}
		sorted[repository] = append(sorted[repository], file)
	}
	return sorted
}

func (b *changeBuilder) listingOf(repository *fleet.Repository) []*pawlv1.FileState {
	if b.listings == nil {
		b.listings = b.byRepository(b.fleet.Inputs.Inventory.GetFiles())
	}
	return b.listings[repository]
}

// otherListings returns the listing of each other repository that any of some proposals rests on.
func (b *changeBuilder) otherListings(proposals []*pawlv1.Proposal) []*pawlv1.RepositoryPreconditions {
	isNeeded := map[string]bool{}
	for _, proposal := range proposals {
		for _, other := range proposal.GetChange().GetPreconditions().GetRepositories() {
			isNeeded[other.GetRepositoryId()] = true
		}
	}
	var listings []*pawlv1.RepositoryPreconditions
	for _, repository := range b.fleet.Repositories {
		if isNeeded[repository.ID] {
			listing := &pawlv1.RepositoryPreconditions{RepositoryId: repository.ID, Listing: b.listingOf(repository)}
			listings = append(listings, listing)
		}
	}
	return listings
}
