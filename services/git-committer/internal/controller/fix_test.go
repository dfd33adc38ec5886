package controller

import (
	"strings"
	"testing"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
)

func TestOnlyARollbackCommitsEditsOfValues(t *testing.T) {
	f := newFixture(t)
	outcome := f.run(f.newRound(f.repo.Change(ct.Fix("2.0.0", "values.yaml"))))
	f.expectCommits()
	if !strings.Contains(outcome.String(), "only in a pull request") {
		t.Errorf("the outcome is %v", outcome)
	}

	rollback := ct.Fix("1.0.0", "values.yaml")
	rollback.Rollback = true
	f.run(f.newRound(f.repo.Change(rollback)))
	f.expectCommits("Roll back shop chart to 1.0.0, and edit its values")
	ct.Equal(t, "values.yaml", f.repo.File("main", "values.yaml"), ct.NewFileContent)
}
