package api

import (
	"context"
	"fmt"
	"regexp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/repository"
)

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// ReadRevision builds the inventory of a branch, a tag or a commit, and stores it as a blob.
func (s *Server) ReadRevision(
	ctx context.Context, request *pawlv1.ReadRevisionRequest,
) (*pawlv1.ReadRevisionResponse, error) {
	target, err := s.selectTarget(request.GetRepositoryId())
	if err != nil {
		return nil, err
	}
	if request.GetRef() == "" {
		return nil, status.Error(codes.InvalidArgument, "a branch, a tag or a commit is needed")
	}
	revision := git.Revision{Name: request.GetRef()}
	if commitHash.MatchString(request.GetRef()) {
		revision = git.Revision{Commit: request.GetRef(), Name: target.Repository.GetBranch()}
	}

	fleet, err := s.Builder.FleetOf(ctx, target)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}

	// The revision gets its own clone and reader, so that the tip's clone and the tip's caches stay as they are.
	separate := target
	separate.Repository = proto.CloneOf(target.Repository)
	separate.Repository.Id += "-base"
	tipReader := s.Repositories.Readers[fleet.Root.Repository.GetId()]
	reader := &inventory.Reader{
		Options:    tipReader.Options,
		URL:        tipReader.URL,
		Siblings:   tipReader.Siblings,
		StoreChart: tipReader.StoreChart,
	}

	ctx, cancel := context.WithTimeout(ctx, repository.ReadTimeout)
	defer cancel()
	branch, err := s.Repositories.Opener.Branch(ctx, separate)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	defer func() { _ = branch.Close() }()
	tree, err := branch.At(ctx, revision)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	others, err := s.Repositories.OpenOthers(ctx, fleet, target, "-base")
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	defer others.Close()
	if _, err := s.Repositories.LoadClusters(ctx, fleet.Root, reader, fleet.Members...); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	found, err := reader.Read(ctx, others.With(tree))
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	blob, err := s.Bus.PutBlob(ctx, found)
	if err != nil {
		return nil, err
	}
	response := &pawlv1.ReadRevisionResponse{Revision: tree.Revision(), InventoryBlob: blob}
	if !request.GetCompareManifests() {
		return response, nil
	}
	var manifests *pawlv1.ManifestChanges
	err = s.withScannedTip(ctx, fleet, target, branch, func(tip git.Tree) (err error) {
		manifests, err = reader.CompareManifests(ctx, others.With(tree), others.With(tip))
		return err
	})
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	response.ManifestsBlob, err = s.Bus.PutBlob(ctx, manifests)
	return response, err
}

// withScannedTip calls use with the files of a directory, or of the commit that was last scanned. target is one of the
// fleet's repositories.
func (s *Server) withScannedTip(
	ctx context.Context, fleet repository.Fleet, target config.Target, baseBranch git.Branch, use func(git.Tree) error,
) error {
	if target.Directory != "" {
		tip, err := baseBranch.Tip(ctx)
		if err != nil {
			return err
		}
		return use(tip)
	}
	var head *pawlv1.InventoryHead
	err := s.View.Await(ctx, func() bool {
		head = bus.Inventories.FromView(s.View, fleet.Root.Repository.GetId())
		return head.GetSweep() > 0
	})
	if err != nil {
		return err
	}
	if head.GetError() != "" {
		return fmt.Errorf("%s cannot be read: %s", fleet.Root.Repository.GetName(), head.GetError())
	}
	revision := git.Revision{Commit: head.GetRevision(), Name: target.Repository.GetBranch()}
	for _, member := range head.GetMembers() {
		if member.GetRepository().GetId() == target.Repository.GetId() {
			revision.Commit = member.GetRevision()
		}
	}
	branch, err := s.Repositories.Opener.Branch(ctx, target)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	tip, err := branch.At(ctx, revision)
	if err != nil {
		return err
	}
	return use(tip)
}
