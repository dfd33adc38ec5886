// Package commit writes each round's change to git, once, and says what became of it.
package commit

import (
	"context"

	"github.com/pawl-dev/pawl/services/git-committer/internal/due"
	"github.com/pawl-dev/pawl/services/git-committer/internal/requests"
	"github.com/pawl-dev/pawl/services/git-committer/internal/writeback"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/message"
	"github.com/pawl-dev/pawl/services/internal/outbound"
	"github.com/pawl-dev/pawl/services/internal/repo/open"
	"github.com/pawl-dev/pawl/services/internal/service"
	"github.com/pawl-dev/pawl/services/internal/signing"
)

const repositoriesAtOnce = 8

type committer struct {
	service.Env
	targets  map[string]config.Target
	opener   open.Opener
	template *message.Template
	grounds  due.Checker
}

// Run runs git-committer until ctx ends.
func Run(ctx context.Context, env service.Env) error {
	targets, err := env.Config.Targets()
	if err != nil {
		return err
	}
	if !env.Config.DryRun && env.Config.Checkout != config.EditOnly {
		if err := signing.Check(env.Config.Commit.Signing.Value, env.Clock.Now()); err != nil {
			return env.Config.Fault(env.Config.Commit.Signing.Line, err.Error())
		}
	}
	network := outbound.New(env.Config.Network)
	defer network.Close()
	c := &committer{
		Env: env, targets: map[string]config.Target{},
		opener: open.Opener{Config: env.Config, Network: network, Dir: env.Dir, Mode: env.Config.Checkout, Tokens: forgeauth.New(env.Config, network, env.Clock, forgeauth.Write)},
	}
	for _, target := range targets {
		c.targets[target.Repository.GetId()] = target
	}
	c.grounds, err = due.New(ctx, env)
	if err != nil {
		return err
	}
	c.template, err = message.NewTemplate(env.Config.Commit.Template.Value)
	if err != nil {
		return err
	}
	tender := requests.New(env, targets, c.opener, c.template, c.grounds)
	c.offerGauges()
	server := env.NewServer()
	pawlv1.RegisterCommitterServiceServer(server, api{committer: c})
	return env.Serve(ctx, server, func(ctx context.Context) error { return writeback.Run(ctx, env) }, func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.WriteChange, repositoriesAtOnce, c.claimAndLook)
	}, func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.ReconcilePullRequests, repositoriesAtOnce, tender.Look)
	})
}
