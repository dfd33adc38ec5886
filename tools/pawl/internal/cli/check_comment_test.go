package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFindPullRequestInCI(t *testing.T) {
	event := filepath.Join(t.TempDir(), "event.json")
	const content = `{"pull_request": {"number": 7, "head": {"sha": "abc"}}}`
	if err := os.WriteFile(event, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	type env map[string]string
	const project = "https://gitlab.example/acme/fleet"
	cases := map[string]struct {
		env  env
		want pullRequestInCI
	}{
		"no CI":        {env{}, pullRequestInCI{}},
		"a push":       {env{"GITHUB_REF": "refs/heads/refs/pull/3/x"}, pullRequestInCI{}},
		"GitHub's ref": {env{"GITHUB_REF": "refs/pull/3/merge"}, pullRequestInCI{number: 3}},
		"Gitea's ref":  {env{"GITHUB_REF": "refs/pull/4/head"}, pullRequestInCI{number: 4}},
		"not a number": {env{"CI_MERGE_REQUEST_IID": "-1"}, pullRequestInCI{}},
		"a target's job": {
			env{"GITHUB_REF": "refs/heads/main", "GITHUB_EVENT_PATH": event},
			pullRequestInCI{number: 7, commit: "abc"},
		},
		"GitLab": {
			env{"CI_MERGE_REQUEST_IID": "5", "CI_MERGE_REQUEST_PROJECT_URL": project, "CI_COMMIT_SHA": "def"},
			pullRequestInCI{number: 5, url: project, commit: "def"},
		},
	}
	for name, c := range cases {
		if got := findPullRequestInCI(func(key string) string { return c.env[key] }); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
