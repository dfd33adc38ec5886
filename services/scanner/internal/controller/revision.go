package controller

import (
	"cmp"
	"context"
	"regexp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
)

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

func (a *api) ReadRevision(ctx context.Context, request *pawlv1.ReadRevisionRequest) (*pawlv1.ReadRevisionResponse, error) {
	targets, err := a.selectTargets(cmp.Or(request.GetRepositoryId(), "(none given)"))
	if err != nil {
		return nil, err
	}
	if request.GetRef() == "" {
		return nil, status.Error(codes.InvalidArgument, "a branch, a tag or a commit is needed")
	}
	target := targets[0]
	revision := git.Revision{Name: request.GetRef()}
	own := a.readers[target.Repository.GetId()]
	if commitHash.MatchString(request.GetRef()) {
		revision = git.Revision{Commit: request.GetRef(), Name: target.Repository.GetBranch()}
	}
	// A clone and a reader of its own leave those of the tip as they are.
	target.Repository = proto.CloneOf(target.Repository)
	target.Repository.Id += "-base"
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	branch, err := a.opener.Branch(ctx, target)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	defer func() { _ = branch.Close() }()
	tree, err := branch.At(ctx, revision)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	reader := &inventory.Reader{Options: own.Options, URL: own.URL, Keep: own.Keep}
	if _, err := a.observe(ctx, targets[0], reader); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	found, err := reader.Read(ctx, tree)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	blob, err := a.Bus.PutBlob(ctx, found)
	return &pawlv1.ReadRevisionResponse{Revision: tree.Revision(), InventoryBlob: blob}, err
}
