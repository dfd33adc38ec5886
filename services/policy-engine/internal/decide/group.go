package decide

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/gate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/history"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/rollback"
)

// groupInput is everything that an evaluation group is decided on, apart from the clock and the answers of preflight.
// Its fingerprint is the key of the group's results in the cache.
type groupInput struct {
	group   fleet.EvaluationGroup
	renders *fleet.Renders
	forge   forgeStatus
	// hasPreflights is false if the group is decided by version numbers alone.
	hasPreflights bool
	// leftToRemoval is that of assess.Assessor.
	leftToRemoval []string
}

// newGroupInput leaves out what a group cannot depend on, so that a change to it does not have the group decided again.
func newGroupInput(f *fleet.Fleet, group fleet.EvaluationGroup, preflights assess.Preflights) groupInput {
	// Most pins of a fleet are images with no policy. Such a pin is alone in its group, and never moves.
	if pin := group.Pins[0]; pin.IsUnmanagedImage() {
		alone := pin.WithoutOtherClusters().CommitGroup
		group = fleet.EvaluationGroup{Pins: alone.Pins, CommitGroups: []*fleet.CommitGroup{alone}}
	}
	in := groupInput{group: group, renders: f.RendersOf(group.Pins), hasPreflights: preflights != nil}
	if f.UsesPullRequests {
		in.forge = forgeStatusOf(f, group.Pins, (*fleet.Pin).MayGoByPullRequest)
	}
	return in
}

// clock is the time of a round, with the two helpers that depend on the time. Neither holds any other input.
type clock struct {
	time time.Time
	// timestamp is the same time, which all the round's new decisions share.
	timestamp *timestamppb.Timestamp
	history   *history.Reader
	gates     *gate.Evaluator
}

// routeResult is the choices of a group on one route.
type routeResult struct {
	route    fleet.Route
	progress groupProgress
	// rollbackKey is that of RouteDecision.
	rollbackKey string
}

// decideGroup returns a result for each pin of an evaluation group. This is the function whose results are cached, so
// it must get nothing from anywhere but its arguments.
func decideGroup(in groupInput, now clock, preflights assess.Preflights) []Result {
	return decideGroupWith(nil, in, now, preflights)
}

// decideGroupWith also lets a restorer edit the values of a rollback. A restorer reads the whole fleet, so these
// results must not be cached.
func decideGroupWith(restorer *rollback.Restorer, in groupInput, now clock, preflights assess.Preflights) []Result {
	env := environment{
		restorer: restorer,
		forge:    in.forge,
		history:  now.history,
		gates:    now.gates,
		assessor: assess.Assessor{Preflights: preflights, Renders: in.renders, Gates: now.gates, History: now.history},
	}
	env.assessor.LeftToRemoval = in.leftToRemoval
	pins := in.group.Pins
	responses := rollback.RespondToFailures(pins, env.assessor, restorer)
	start := make(groupProgress, len(pins))
	for _, pin := range pins {
		start[pin] = progress{depends: Dependencies{History: responses[pin].History}}
	}

	var routes []routeResult
	awaited := awaitedByFailures(responses)
	switch {
	case awaited != "":
		routes = []routeResult{{route: fleet.ByCommit, progress: awaitAll(start, awaited)}}
	case slices.ContainsFunc(pins, func(pin *fleet.Pin) bool { return isRollbackDue(pin, responses[pin]) }):
		routes = decideRollback(env, pins, responses, start)
	default:
		routes = decideUpgrades(env, in.group, start)
	}

	results := make([]Result, len(pins))
	for i, pin := range pins {
		response := responses[pin]
		if awaited != "" {
			// A failure is reported only once it is known what is done about it.
			response.Failure = rollback.Failure{}
		}
		results[i] = resultOf(env, pin, response, routes)
	}
	return results
}

// awaitedByFailures says what must be known before a group's failed upgrades can be answered, or returns "".
func awaitedByFailures(responses map[*fleet.Pin]rollback.Response) string {
	awaited := ""
	for _, response := range responses {
		if response.History.ArePending() {
			return historyPending
		}
		if response.AwaitsPreflight {
			awaited = rollbackPending
		}
	}
	return awaited
}

func awaitAll(start groupProgress, reason string) groupProgress {
	return start.mapChoices(func(pin *fleet.Pin, _ choice) choice { return stoppedBy(pin, candidate.Pending(reason)) })
}

// resultOf gathers a pin's choices on all routes, of which the first is the route of commits.
func resultOf(env environment, pin *fleet.Pin, response rollback.Response, routes []routeResult) Result {
	last := routes[len(routes)-1].progress[pin]
	result := Result{
		Commit:        routes[0].progress[pin].choice.finish(pin, fleet.ByCommit, response.Failure),
		Rollback:      response.Rollback,
		HasCandidates: last.hasCandidates,
		IsPending:     last.choice.isPending || routes[0].progress[pin].choice.isPending,
		Dependencies:  last.depends,
	}
	result.History = result.History.Distinct()
	MentionFailure(result.Commit.Decision)
	for _, route := range routes[1:] {
		c := route.progress[pin].choice
		decision := c.finish(pin, route.route, response.Failure)
		decision.RollbackKey = route.rollbackKey
		// A rollback has no plan. It passes every gate, and its pull request shows no diff.
		if c.isDue() && c.plan.version != nil {
			decision.MergeRestrictions = gate.MergeRestrictions(pin, c.plan.version)
			if c.preflight != pawlv1.Preflight_PREFLIGHT_SKIPPED {
				decision.Renders = renderForReview(env, pin, route.progress)
			}
		}
		result.PullRequests = append(result.PullRequests, decision)
	}
	return result
}
