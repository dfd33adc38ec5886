package inventory

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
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

// describeMembers returns the fleet's mounted members, sorted by name.
func (b *builder) describeMembers() []*pawlv1.MountedRepository {
	var mounted []*pawlv1.MountedRepository
	for _, member := range b.fleet.Repository().Members.All() {
		if !member.IsMounted {
			continue
		}
		described := &pawlv1.MountedRepository{RepositoryId: member.ID, Name: member.Name, Revision: member.Revision}
		if file := b.snapshot.Lookup(repopath.Join(member.Name, policy.FileName)); file != nil {
			described.PolicyFile = append([]byte{}, file.Content...)
		}
		mounted = append(mounted, described)
	}
	slices.SortFunc(mounted, func(a, b *pawlv1.MountedRepository) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return mounted
}
