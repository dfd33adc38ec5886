package inventory

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// CheckMember returns an error if a member's files cannot be listed, or if its pawl.yaml would be overlooked.
func CheckMember(tree git.Tree) error {
	snapshot, err := new(origin.Cache).Open(tree)
	if err != nil {
		return err
	}
	_, err = readPolicyFile(snapshot)
	return err
}

// memberPolicy returns the text of a member's pawl.yaml, or nil if it has none.
func memberPolicy(snapshot *origin.Snapshot, name string) []byte {
	file := snapshot.Lookup(repopath.Join(name, policy.FileName))
	if file == nil {
		return nil
	}
	return append([]byte{}, file.Content...)
}

// addMemberPolicies adds the members' rules to the root's policy.
func addMemberPolicies(repository gitops.Repository) {
	for _, member := range repository.Members.All() {
		if member.IsMounted {
			// The policy-engine reports the file's problems.
			_ = repository.Policy.AddMember(member.Name, memberPolicy(repository.Snapshot, member.Name))
		}
	}
}

// describeMembers returns the fleet's mounted members, sorted by name.
func (b *builder) describeMembers() []*pawlv1.MountedRepository {
	var mounted []*pawlv1.MountedRepository
	for _, member := range b.fleet.Repository().Members.All() {
		if !member.IsMounted {
			continue
		}
		mounted = append(mounted, &pawlv1.MountedRepository{
			RepositoryId: member.ID,
			Name:         member.Name,
			Revision:     member.Revision,
			PolicyFile:   memberPolicy(b.snapshot, member.Name),
		})
	}
	slices.SortFunc(mounted, func(a, b *pawlv1.MountedRepository) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return mounted
}
