//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestSeparateServicesRefuseAnotherUsersControls(t *testing.T) {
	t.Parallel()
	i := install(t, world.NewNATS(t))
	dialAsStranger := func(service string) *client.Client {
		stranger, err := client.Dial(i.processes[service].Address(t, "api"), client.Options{Token: "another-token"})
		world.Must(t, err)
		t.Cleanup(func() { _ = stranger.Close() })
		return stranger
	}
	for _, service := range []string{"notifier", "policy-engine"} {
		stranger := dialAsStranger(service)
		_, err := stranger.Suspend(t.Context(), &pawlv1.SuspendRequest{Author: &pawlv1.Author{Name: "anyone"}})
		if status.Code(err) != codes.PermissionDenied {
			t.Errorf("%s answers a suspension with %v", service, err)
		}
		listed, err := stranger.ListControls(t.Context(), &pawlv1.ListControlsRequest{})
		if err != nil || len(listed.GetControls()) != 0 {
			t.Errorf("%s lists the controls %v, %v", service, listed, err)
		}
	}
	_, err := dialAsStranger("scanner").Scan(t.Context(), &pawlv1.ScanRequest{})
	if status.Code(err) != codes.PermissionDenied {
		t.Errorf("the scanner answers a scan with %v", err)
	}
	if output := i.pawl("suspend", "--by", "owner"); !strings.Contains(output, "owner") {
		t.Errorf("the owner's suspension:\n%s", output)
	}
}
