package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/guards"
)

// This file has what a fleet of several repositories adds to the model.

const writesOneRepository = "a change is written to only one repository"

// addRepositories lists the fleet's repositories, and adds the pawl.yaml of each to the root's policy.
func (b *builder) addRepositories() {
	f := b.fleet
	mounted := b.inputs.Inventory.GetMembers()
	f.Repository.otherIDs = lists.Map(mounted, (*pawlv1.MountedRepository).GetRepositoryId)
	f.Repositories = []*Repository{f.Repository}
	for i, member := range mounted {
		repository := *f.Repository
		repository.ID = member.GetRepositoryId()
		repository.Name = member.GetName()
		repository.InGit = repository.InGit && member.GetRevision() != ""
		repository.otherIDs = slices.Delete(slices.Clone(repository.otherIDs), i, i+1)
		f.Repositories = append(f.Repositories, &repository)
		if f.Policy == nil {
			continue
		}
		problems := f.Policy.AddMember(member.GetName(), member.GetPolicyFile())
		b.report(problems...)
		if file := f.Policy.MemberFile(member.GetName()); file != nil {
			b.policyDependsOnSize = b.policyDependsOnSize || dependsOnSize(file)
		} else {
			repository.PolicyError = problems[0]
			repository.RollbackError = problems[0]
		}
	}
}

// checkMemberGuards is checkGuards for the pawl.yaml of each repository but the root. It checks a file only against
// that repository's pins, so that no suggestion names a release of another repository.
func (b *builder) checkMemberGuards() {
	f := b.fleet
	for _, repository := range f.Repositories[1:] {
		if f.Policy == nil || f.Policy.MemberFile(repository.Name) == nil {
			continue
		}
		inventory := b.inputs.Inventory
		own := guards.Fleet{
			Inventory: &pawlv1.Inventory{Clusters: inventory.GetClusters(), Omitted: inventory.GetOmitted()},
		}
		for _, subject := range b.subjects {
			if subject.Member() == repository.Name {
				own.Subjects = append(own.Subjects, subject.InMember())
			}
		}
		b.addMismatches(f.Policy.MemberFile(repository.Name), own, repository)
	}
}

// RepositoryOf returns the repository that holds a path of the fleet.
func (f *Fleet) RepositoryOf(path string) *Repository {
	name := repopath.Member(path)
	for _, repository := range f.Repositories {
		if repository.Name == name {
			return repository
		}
	}
	return f.Repositories[0]
}

// PolicyPath returns the fleet's path for the repository's pawl.yaml.
func (r *Repository) PolicyPath() string { return repopath.Join(r.Name, policy.FileName) }

// isOutside reports whether a control for the repository with that id leaves this repository out.
func (r *Repository) isOutside(id string) bool { return r != nil && slices.Contains(r.otherIDs, id) }

// Within returns the fleet as one repository's pull requests see it.
func (f *Fleet) Within(repository *Repository) *Fleet {
	part := *f
	part.Repository = repository
	part.Inputs.PullRequests = f.PullRequestsOf(repository)
	part.UsesPullRequests = slices.ContainsFunc(f.Pins, func(pin *Pin) bool {
		return pin.Repository == repository && pin.MayGoByPullRequest()
	})
	return &part
}

// PullRequestsOf returns a repository's pull requests, or nil until its forge has been asked.
func (f *Fleet) PullRequestsOf(repository *Repository) *pawlv1.PullRequests {
	if repository == f.Repository {
		return f.Inputs.PullRequests
	}
	if listing, isListed := f.Inputs.MemberPullRequests[repository.Name]; isListed {
		return listing
	}
	return &pawlv1.PullRequests{}
}

// AllPullRequests returns the known pull requests of all repositories, and whether every forge has been asked.
func (in Inputs) AllPullRequests() (_ []*pawlv1.PullRequest, areAllRead bool) {
	all := slices.Clip(in.PullRequests.GetRequests())
	areAllRead = in.PullRequests != nil
	for _, name := range slices.Sorted(maps.Keys(in.MemberPullRequests)) {
		all = append(all, in.MemberPullRequests[name].GetRequests()...)
		areAllRead = areAllRead && in.MemberPullRequests[name] != nil
	}
	return all, areAllRead
}

// IgnorePullRequests makes the inputs say that no repository has a pull request.
func (in *Inputs) IgnorePullRequests() {
	in.PullRequests = &pawlv1.PullRequests{}
	in.MemberPullRequests = nil
}

// WhySpansRepositories says why some edits cannot be one change, or returns "".
func WhySpansRepositories(edits []*pawlv1.Edit) string {
	for _, edit := range edits {
		first := edits[0].GetSpan().GetLocation()
		at := edit.GetSpan().GetLocation()
		if repopath.Member(at.GetFile()) != repopath.Member(first.GetFile()) {
			return fmt.Sprintf("%s and %s would have to change together, and %s",
				problem.Where(first), problem.Where(at), writesOneRepository)
		}
	}
	return ""
}

// whyEditsSpanRepositories is for a pin whose digest, or a line that follows it, is in another repository.
func (p *Pin) whyEditsSpanRepositories() string {
	if len(p.Spec.GetFollowers()) == 0 && p.Spec.GetDigest() == nil {
		return ""
	}
	spans := append([]*pawlv1.Span{p.Spec.GetVersion(), p.Spec.GetDigest()}, p.Spec.GetFollowers()...)
	var edits []*pawlv1.Edit
	for _, span := range spans {
		if span != nil {
			edits = append(edits, &pawlv1.Edit{Span: span})
		}
	}
	return WhySpansRepositories(edits)
}

// whyGroupSpansRepositories does not name the other pin, which the readers of this repository may not know of.
func (p *Pin) whyGroupSpansRepositories() string {
	for _, other := range p.CommitGroup.Pins {
		if other.Repository == p.Repository {
			continue
		}
		version := p.Kind.SharedVersion()
		if other.IsManaged || (version != "" && version == other.Kind.SharedVersion()) {
			links := cmp.Or(text.List(lists.Set(p.DescribeLinks()), 3), "its group")
			return fmt.Sprintf("it must move with a pin in another repository, because of %s, and %s; "+
				"give them separate groups, or put both pins in one repository", links, writesOneRepository)
		}
	}
	return ""
}
