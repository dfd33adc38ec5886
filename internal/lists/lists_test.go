package lists

import (
	"fmt"
	"strings"
	"testing"
)

func TestPanicInAWorkerReachesTheCaller(t *testing.T) {
	defer func() {
		got := fmt.Sprint(recover())
		if !strings.Contains(got, "divide by zero") || !strings.Contains(got, "lists_test.go") {
			t.Errorf("recovered %s", got)
		}
	}()
	MapParallel([]int{1, 0, 2}, func(n int) int { return 1 / n })
}
