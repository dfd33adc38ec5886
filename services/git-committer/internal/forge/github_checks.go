package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"
)

// actionsApp is the app that owns the check suite of each workflow run.
const actionsApp = "github-actions"

func (g *gitHubForge) Checks(ctx context.Context, pull PullRequest) ([]Check, error) {
	statuses, err := g.statuses(ctx, pull.Commit)
	if err != nil {
		return nil, err
	}
	// The suites are read first, so that a suite that has ended has all its runs in the second list.
	suites, err := g.workflowSuites(ctx, pull.Commit)
	if err != nil {
		return nil, err
	}
	runs, err := g.checkRuns(ctx, pull.Commit)
	if err != nil {
		return nil, err
	}
	return slices.Concat(statuses, checksOfRuns(runs), checksOfWorkflows(suites, runs)), nil
}

// workflowSuites returns the check suites of GitHub Actions. GitHub also makes a suite for every other app that may
// write checks, and that suite stays queued for good if the app has nothing to say.
func (g *gitHubForge) workflowSuites(ctx context.Context, commit string) ([]*github.CheckSuite, error) {
	suites, err := fetchAll(func(page int) ([]*github.CheckSuite, bool, error) {
		options := &github.ListCheckSuiteOptions{ListOptions: github.ListOptions{Page: page, PerPage: maxPageSize}}
		results, resp, err := g.api.Checks.ListCheckSuitesForRef(ctx, g.owner, g.name, commit, options)
		return results.GetCheckSuites(), err == nil && resp.NextPage != 0, err
	})
	isOtherApp := func(suite *github.CheckSuite) bool { return suite.GetApp().GetSlug() != actionsApp }
	return slices.DeleteFunc(suites, isOtherApp), wrapError("reading check suites", err)
}

// checksOfWorkflows returns a check for each workflow that is running or has failed without a check run to show it.
// A workflow has no run before its first job or between two jobs, and never gets one if its file is invalid.
func checksOfWorkflows(suites []*github.CheckSuite, runs []*github.CheckRun) []Check {
	var checks []Check
	for _, suite := range suites {
		result := parseResult(suite.GetConclusion())
		if suite.GetStatus() != "completed" {
			result = Pending
		}
		isShownByRun := slices.ContainsFunc(runs, func(run *github.CheckRun) bool {
			return run.GetCheckSuite().GetID() == suite.GetID() && parseResult(run.GetConclusion()) == result
		})
		isLater := func(other *github.CheckSuite) bool { return other.GetID() > suite.GetID() }
		isReplaced := result == Failed && suite.GetConclusion() == "cancelled" && slices.ContainsFunc(suites, isLater)
		if result == Passed || isShownByRun || isReplaced {
			continue
		}
		state := strings.ReplaceAll(cmp.Or(suite.GetConclusion(), suite.GetStatus()), "_", " ")
		checks = append(checks, Check{Name: fmt.Sprintf("a workflow (%s)", state), Result: result})
	}
	return checks
}

func (g *gitHubForge) statuses(ctx context.Context, commit string) ([]Check, error) {
	statuses, err := fetchAll(func(page int) ([]*github.RepoStatus, bool, error) {
		options := &github.ListOptions{Page: page, PerPage: maxPageSize}
		combined, resp, err := g.api.Repositories.GetCombinedStatus(ctx, g.owner, g.name, commit, options)
		return combined.GetStatuses(), err == nil && resp.NextPage != 0, err
	})
	if err != nil {
		return nil, wrapError("reading statuses", err)
	}
	toCheck := func(status *github.RepoStatus) Check {
		return Check{
			Name:        status.GetContext(),
			Description: status.GetDescription(),
			Result:      parseResult(status.GetState()),
		}
	}
	return latestByName(statuses, (*github.RepoStatus).GetID, toCheck), nil
}

func (g *gitHubForge) checkRuns(ctx context.Context, commit string) ([]*github.CheckRun, error) {
	runs, err := fetchAll(func(page int) ([]*github.CheckRun, bool, error) {
		options := &github.ListCheckRunsOptions{ListOptions: github.ListOptions{Page: page, PerPage: maxPageSize}}
		results, resp, err := g.api.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, commit, options)
		return results.GetCheckRuns(), err == nil && resp.NextPage != 0, err
	})
	return runs, wrapError("reading check runs", err)
}

func checksOfRuns(runs []*github.CheckRun) []Check {
	var checks []Check
	for _, run := range runs {
		// Two workflows may have jobs of the same name, so a later run hides an earlier run only if that was cancelled.
		if run.GetConclusion() == "cancelled" && hasLaterRun(runs, run) {
			continue
		}
		checks = append(checks, Check{
			Name:        run.GetName(),
			Description: run.GetOutput().GetTitle(),
			Result:      parseResult(run.GetConclusion()),
		})
	}
	return checks
}

func hasLaterRun(runs []*github.CheckRun, run *github.CheckRun) bool {
	return slices.ContainsFunc(runs, func(other *github.CheckRun) bool {
		return other.GetName() == run.GetName() && other.GetID() > run.GetID()
	})
}

func (g *gitHubForge) SetCheck(ctx context.Context, pull PullRequest, check Check) error {
	status := github.RepoStatus{
		Context:     &check.Name,
		State:       new(statusStates[check.Result]),
		Description: new(FitDescription(check.Description)),
	}
	_, _, err := g.api.Repositories.CreateStatus(ctx, g.owner, g.name, pull.Commit, status)
	if hasStatus(err, http.StatusUnprocessableEntity) {
		// The state matters more than a description that GitHub does not accept.
		status.Description = nil
		_, _, err = g.api.Repositories.CreateStatus(ctx, g.owner, g.name, pull.Commit, status)
	}
	return wrapError("setting a status", err)
}

func (g *gitHubForge) FindStatus(ctx context.Context, pull PullRequest, name string) (*Check, error) {
	statuses, err := g.statuses(ctx, pull.Commit)
	return findByName(statuses, name), err
}

func (*gitHubForge) LosesStatuses() bool { return false }

// RequiresStatus reads the branch's protection and its rulesets through the calls that need no administrator.
func (g *gitHubForge) RequiresStatus(ctx context.Context, branch, name string) (bool, error) {
	protected, err := g.requiredByProtection(ctx, branch)
	if err != nil {
		return false, wrapError("reading the branch's protection", err)
	}
	ruled, err := fetchAll(func(page int) ([]*github.BranchRules, bool, error) {
		options := &github.ListOptions{Page: page, PerPage: maxPageSize}
		rules, resp, err := g.api.Repositories.ListRulesForBranch(ctx, g.owner, g.name, branch, options)
		return []*github.BranchRules{rules}, err == nil && resp.NextPage != 0, err
	})
	// An older server has no rulesets, and a plan without rulesets refuses the call.
	if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusForbidden) {
		return false, wrapError("reading the branch's rules", err)
	}
	required := slices.Concat(protected, requiredByRules(ruled))
	return slices.ContainsFunc(required, func(other string) bool { return strings.EqualFold(other, name) }), nil
}

func (g *gitHubForge) requiredByProtection(ctx context.Context, branch string) ([]string, error) {
	// The library's GetBranch drops enforcement_level.
	address := fmt.Sprintf("repos/%s/%s/branches/%s", g.owner, g.name, url.PathEscape(branch))
	request, err := g.api.NewRequest(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Protection struct {
			Required struct {
				Level    string `json:"enforcement_level"`
				Contexts []string
			} `json:"required_status_checks"`
		}
	}
	if _, err := g.api.Do(request, &answer); err != nil || answer.Protection.Required.Level == "off" {
		return nil, err
	}
	return answer.Protection.Required.Contexts, nil
}

func requiredByRules(pages []*github.BranchRules) (names []string) {
	for _, page := range pages {
		for _, rule := range page.GetRequiredStatusChecks() {
			for _, check := range rule.Parameters.RequiredStatusChecks {
				names = append(names, check.Context)
			}
		}
	}
	return names
}
