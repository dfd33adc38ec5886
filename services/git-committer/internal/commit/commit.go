// Package commit writes each round's change to git, once, and says what became of it.
package commit

import (
	"context"

	"github.com/pawl-dev/pawl/services/internal/observed"

	"github.com/pawl-dev/pawl/services/git-committer/internal/writeback"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/message"
	"github.com/pawl-dev/pawl/services/internal/outbound"
	"github.com/pawl-dev/pawl/services/internal/repo/open"
	"github.com/pawl-dev/pawl/services/internal/service"
)

const repositoriesAtOnce = 8

type committer struct {
	pawlv1.UnimplementedCommitterServiceServer
	service.Env
	targets   map[string]config.Target
	opener    open.Opener
	template  *message.Template
	inherited observed.Inherited
}

// Run runs git-committer until ctx ends.
func Run(ctx context.Context, env service.Env) error {
	targets, err := env.Config.Targets()
	if err != nil {
		return err
	}
	network := outbound.New(env.Config.Network)
	defer network.Close()
	c := &committer{
		Env: env, targets: map[string]config.Target{},
		opener: open.Opener{Config: env.Config, Network: network, Dir: env.Dir, Mode: env.Config.Checkout},
	}
	for _, target := range targets {
		c.targets[target.Repository.GetId()] = target
	}
	if err := c.inherit(ctx); err != nil {
		return err
	}
	if c.template, err = message.NewTemplate(env.Config.Commit.Template.Value); err != nil {
		return err
	}
	server := grpc.NewServer()
	pawlv1.RegisterCommitterServiceServer(server, c)
	return env.Serve(ctx, server, func(ctx context.Context) error { return writeback.Run(ctx, env) }, func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.WriteChange, repositoriesAtOnce, c.look)
	})
}

func (c *committer) GetOutcome(ctx context.Context, request *pawlv1.GetOutcomeRequest) (*pawlv1.GetOutcomeResponse, error) {
	if _, known := c.targets[request.GetRepositoryId()]; !known {
		return nil, status.Errorf(codes.NotFound, "git-committer has no repository with id %q", request.GetRepositoryId())
	}
	outcome, err := bus.Outcomes.Get(ctx, c.Bus, request.GetRepositoryId())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &pawlv1.GetOutcomeResponse{Outcome: outcome}, nil
}
