// Package controller writes each round's change to git, once, and says what became of it.
package controller

import (
	"context"

	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster/writeback"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/git/signing"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
)

const repositoriesAtOnce = 8

type committer struct {
	server.Env
	targets  map[string]config.Target
	opener   open.Opener
	template *commitmsg.Template
	grounds  precondition.Checker
}

// Run runs git-committer until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	targets, err := env.Config.Targets()
	if err != nil {
		return err
	}
	if env.Mode.Commits() {
		if err := signing.Check(env.Config.Commit.Signing.Value, env.Clock.Now()); err != nil {
			return env.Config.Fault(env.Config.Commit.Signing.Line, err.Error())
		}
	}
	network := httpclient.New(env.Config.Network)
	defer network.Close()
	c := &committer{
		Env: env, targets: map[string]config.Target{},
		opener: open.Opener{Config: env.Config, Network: network, Dir: env.Dir, Mode: env.Mode, Writes: env.Mode.Checkout, Tokens: forgeauth.New(env.Config, network, env.Clock, forgeauth.Write)},
	}
	for _, target := range targets {
		c.targets[target.Repository.GetId()] = target
	}
	c.grounds, err = precondition.New(ctx, env)
	if err != nil {
		return err
	}
	c.template, err = commitmsg.NewTemplate(env.Config.Commit.Template.Value)
	if err != nil {
		return err
	}
	tender := pullrequest.New(env, targets, c.opener, c.template, c.grounds)
	c.offerGauges()
	server := env.NewServer()
	pawlv1.RegisterCommitterServiceServer(server, api{committer: c})
	return env.Serve(ctx, server, func(ctx context.Context) error { return writeback.Run(ctx, env) }, func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.WriteChange, repositoriesAtOnce, c.claimAndLook)
	}, func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.ReconcilePullRequests, repositoriesAtOnce, tender.Look)
	})
}
