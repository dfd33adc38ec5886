package client_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pawl-dev/pawl/pkg/client"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/embedded"
)

// This example connects to a remote installation over TLS, with a token, and suspends a cluster.
func ExampleDial() {
	pawl, err := client.Dial("pawl.example:7420", client.Options{TokenFile: "/run/secrets/pawl-token"})
	if err != nil {
		panic(err)
	}
	defer func() { _ = pawl.Close() }()
	_, err = pawl.Suspend(context.Background(), &pawlv1.SuspendRequest{
		Scope:  &pawlv1.Scope{Cluster: "prod-eu"},
		Author: &pawlv1.Author{Reason: "Node upgrades"},
	})
	fmt.Println(err)
}

const release = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: web}
spec: {chart: {spec: {chart: shop, version: 1.4.2, sourceRef: {kind: HelmRepository, name: charts}}}}
`

// This example starts Pawl in the same process, and lists the releases in a directory.
func Example() {
	ctx := context.Background()
	fleet := must(os.MkdirTemp("", "fleet"))
	data := must(os.MkdirTemp("", "data"))
	defer func() {
		_ = os.RemoveAll(fleet)
		_ = os.RemoveAll(data)
	}()
	if err := os.WriteFile(filepath.Join(fleet, "shop.yaml"), []byte(release), 0o600); err != nil {
		panic(err)
	}
	options := embedded.Options{Repositories: []string{fleet}, DataDir: data, Once: true, DryRun: true}
	running := must(embedded.Start(ctx, options))
	defer func() { _ = running.Close() }()

	pawl := client.New(running.Conn())
	scan := must(pawl.Scan(ctx, &pawlv1.ScanRequest{InventoryOnly: true}))
	listReleases := func(token string) (*pawlv1.ListReleasesResponse, error) {
		return pawl.ListReleases(ctx, &pawlv1.ListReleasesRequest{
			RepositoryId: scan.GetRepositories()[0].GetId(),
			Sweep:        scan.GetSweep(),
			PageToken:    token,
		})
	}
	for page, err := range client.Pages(listReleases) {
		for _, r := range must(page, err).GetReleases() {
			fmt.Println(r.GetNamespace(), r.GetName(), r.GetVersion())
		}
	}
	// Output: web shop 1.4.2
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
