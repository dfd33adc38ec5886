package branchlog

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Save writes to disk what this process has seen and pushed, for the next command. It does nothing without KeepsOnDisk.
func (k *Keeper) Save(ctx context.Context) {
	if !k.KeepsOnDisk {
		return
	}
	for _, target := range k.Targets {
		if !k.followsRemoteBranch(target) {
			continue
		}
		if err := k.saveToDisk(ctx, target); err != nil {
			k.Log.WarnContext(ctx, "cannot save what was seen of the branch", "error", err)
		}
	}
}

func (k *Keeper) saveToDisk(ctx context.Context, target config.Target) error {
	id := target.Repository.GetId()
	head, headErr := bus.Inventories.Get(ctx, k.Bus, id)
	outcomes, outcomeErr := k.Outcomes(ctx, target, head)
	if err := errors.Join(headErr, outcomeErr); err != nil {
		return err
	}
	if head.GetBranchLogBlob() == "" {
		return nil
	}
	saved, err := k.load(ctx, target, head)
	if err != nil {
		return err
	}
	log := saved.GetLog()
	if err := errors.Join(k.addLowerings(ctx, target, log), k.addPushes(ctx, log, outcomes)); err != nil {
		return err
	}
	content, err := proto.Marshal(saved)
	if err != nil {
		return err
	}
	return k.files().Put(k.fileName(target, log.GetBranch()), content)
}

// loadFromDisk returns the log that an earlier command saved, or nil.
func (k *Keeper) loadFromDisk(target config.Target, checkedOut string) *pawlv1.SavedBranchLog {
	if !k.KeepsOnDisk {
		return nil
	}
	saved := &pawlv1.SavedBranchLog{}
	content := k.files().Get(k.fileName(target, checkedOut))
	if err := proto.Unmarshal(content, saved); err != nil || saved.GetLog() == nil {
		return nil
	}
	// A round of this process may have the same id as the other process's round, and is still a different round.
	saved.Log.RoundId = ""
	for _, member := range saved.GetLog().GetMembers() {
		member.RoundId = ""
	}
	return saved
}

func (k *Keeper) files() cache.Dir { return cache.Dir(filepath.Join(k.Dir, "branches-v1")) }

// fileName names the file of a branch's log. The name is the same however the command wrote the repository and the
// branch. checkedOut is the current branch of a checkout, and "" for a remote repository.
func (k *Keeper) fileName(target config.Target, checkedOut string) string {
	address := strings.TrimPrefix(target.Repository.GetUrl(), "file://")
	if !filepath.IsAbs(address) {
		address = gitops.RepositoryAddress(address)
	} else if resolved, err := filepath.EvalSymlinks(address); err == nil {
		address = resolved
	}
	return text.HashID(address, cmp.Or(checkedOut, k.FetchedBranch(target.Repository.GetId())))
}
