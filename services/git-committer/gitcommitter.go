// Package gitcommitter is the service that makes every write to the outside world: commits, pull requests, and
// changes to objects in clusters.
package gitcommitter

import (
	"context"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/api"
	"github.com/pawl-dev/pawl/services/git-committer/internal/checkcomment"
	"github.com/pawl-dev/pawl/services/git-committer/internal/cluster/writeback"
	"github.com/pawl-dev/pawl/services/git-committer/internal/controller"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/tracking"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/forgeauth"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
	"github.com/pawl-dev/pawl/services/internal/git/open"
	"github.com/pawl-dev/pawl/services/internal/git/signing"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/internal/server"
)

// concurrentRepositories is how many jobs of one queue run at a time. Each job is for one repository.
const concurrentRepositories = 8

// Run runs the service until ctx ends.
func Run(ctx context.Context, env server.Env) error {
	targets, err := env.Config.Targets()
	if err != nil {
		return err
	}
	if env.Mode.Commits() {
		if err := signing.Check(env.Config.Commit.Signing.Value, env.Clock.Now()); err != nil {
			return env.Config.ErrorAt(env.Config.Commit.Signing.Line, err.Error())
		}
	}
	checker, err := precondition.NewChecker(ctx, env)
	if err != nil {
		return err
	}
	messageTemplate, err := commitmsg.NewTemplate(env.Config.Commit.Template.Value)
	if err != nil {
		return err
	}
	network := httpclient.New(env.Config.Network)
	defer network.Close()
	opener := open.Opener{
		Config:  env.Config,
		Network: network,
		Tokens:  forgeauth.New(env.Config, network, env.Clock, forgeauth.Write),
		Dir:     env.Dir,
		Mode:    env.Mode,
		Writes:  env.Mode.Checkout,

		Listings: &cache.Memo[string, *git.Listing]{},
	}
	checker.Repositories = precondition.Repositories{Targets: targets, Opener: opener}

	changes := controller.New(env, targets, opener, messageTemplate, checker)
	changes.RegisterGauges()
	pullRequests := pullrequest.NewReconciler(env, targets, opener, messageTemplate, checker)
	var editor api.CheckoutEditor
	if env.Mode.Fix && env.Mode.EditsOnly() {
		editor = changes
	}
	issues := tracking.NewKeeper(env, targets, network)
	apiServer := api.New(env.Bus, targets, editor)
	if env.Mode.Once {
		apiServer.Issues = issues
	}
	forgeOptions := forge.Options{Config: env.Config, Network: network, Clock: env.Clock}
	comments := checkcomment.NewWriter(env.Bus, targets, forgeOptions)
	if env.Mode.Comment {
		apiServer.Comments = comments
	}
	grpcServer := env.NewServer()
	pawlv1.RegisterCommitterServiceServer(grpcServer, apiServer)

	writeBack := func(ctx context.Context) error {
		return writeback.Run(ctx, env)
	}
	writeChanges := func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.WriteChange, concurrentRepositories, changes.HandleJob)
	}
	reconcilePullRequests := func(ctx context.Context) error {
		return env.Bus.Serve(ctx, bus.ReconcilePullRequests, concurrentRepositories, pullRequests.HandleJob)
	}
	commentOnChecks := func(ctx context.Context) error {
		if !env.Config.PullRequests.ChecksOthers(env.Mode) {
			return nil
		}
		return env.Bus.Serve(ctx, bus.CommentOnChecks, concurrentRepositories, comments.HandleJob)
	}
	return env.Serve(ctx, grpcServer, writeBack, writeChanges, reconcilePullRequests, issues.Run, commentOnChecks)
}
