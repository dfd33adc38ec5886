package dashboard

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// A fleet may span several repositories. Each has its own round, and the root's matrix shows the releases of all.

// RootName returns the name of the root of the fleet that the repository is a member of, or "".
func (r *repository) RootName() string { return r.Round.GetRoot().GetName() }

func (r *repository) decisionsBlob() string { return r.Round.GetJudgementBlob() }

// withMembers returns a repository, followed by the members of the fleet that it is the root of.
func (s *snapshot) withMembers(root *repository) []*repository {
	fleet := []*repository{root}
	for _, repo := range s.Repositories {
		if repo.Round.GetRoot() != nil && repo.Round.GetRoot().GetId() == root.GetId() {
			fleet = append(fleet, repo)
		}
	}
	return fleet
}

// fleetOf returns all the repositories of a repository's fleet, with the root first.
func (s *snapshot) fleetOf(repo *repository) []*repository {
	if repo.RootName() != "" {
		if root, err := s.findRepository(repo.RootName()); err == nil {
			return s.withMembers(root)
		}
	}
	return s.withMembers(repo)
}

func decisionsOf(repositories []*repository) []*pawlv1.Decision {
	var decisions []*pawlv1.Decision
	for _, repo := range repositories {
		decisions = append(decisions, repo.Decisions.GetDecisions()...)
	}
	return decisions
}
