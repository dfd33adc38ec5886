package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/gitcmd"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
	"github.com/pawl-dev/pawl/services/scanner/internal/renovate"
	"github.com/pawl-dev/pawl/services/scanner/internal/starter"
)

// DraftPolicy proposes a pawl.yaml from a repository's inventory and its configuration for Renovate.
func (s *Server) DraftPolicy(
	ctx context.Context, request *pawlv1.DraftPolicyRequest,
) (*pawlv1.DraftPolicyResponse, error) {
	target, err := s.selectTarget(request.GetRepositoryId())
	if err != nil {
		return nil, err
	}
	found, head, err := s.pagedInventory(ctx, &paging.Page{}, request.GetRepositoryId(), request.GetSweep())
	if err != nil {
		return nil, err
	}
	name := target.Repository.GetName()
	if head.GetError() != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "cannot read %s: %s", name, head.GetError())
	}
	if len(found.GetReleases()) == 0 && len(found.GetImages()) == 0 {
		return nil, status.Errorf(codes.FailedPrecondition,
			"%s has no release or image that Pawl can find, so there is no policy to propose; see pawl list", name)
	}
	var carried *renovate.Config
	err = s.Repositories.WithTip(ctx, target, func(ctx context.Context, _ git.Branch, tree git.Tree) (err error) {
		carried, err = starter.ReadRenovate(tree, remoteURL(ctx, target))
		return err
	})
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	if carried != nil {
		carried.CheckBranch(branchName(ctx, target))
	}
	response, err := starter.Propose(found, carried)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	response.Directory = target.Directory
	return response, nil
}

// remoteURL returns a repository's URL, or that of a checkout's remote. It returns "" if there is no remote.
func remoteURL(ctx context.Context, target config.Target) string {
	if target.Directory == "" {
		return target.Repository.GetUrl()
	}
	upstream, _ := open.FindRemote(ctx, target.Directory, "")
	return upstream.Target.Repository.GetUrl()
}

// branchName returns the branch that is configured or checked out, or "" if there is none.
func branchName(ctx context.Context, target config.Target) string {
	if target.Directory == "" {
		return target.Repository.GetBranch()
	}
	checkout := gitcmd.Git{Dir: target.Directory}
	name, _ := checkout.Run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // a detached HEAD has no name
	return name
}
