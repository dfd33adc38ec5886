// Package client calls the APIs of a Pawl installation.
package client

import (
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Client has the methods of all four services.
type Client struct {
	pawlv1.ScannerServiceClient
	pawlv1.PolicyServiceClient
	pawlv1.CommitterServiceClient
	pawlv1.NotifierServiceClient

	health grpc_health_v1.HealthClient
	close  func() error
}

// New returns a client on a connection to the notifier, which forwards calls to the others.
func New(conn grpc.ClientConnInterface) *Client {
	return &Client{
		pawlv1.NewScannerServiceClient(conn), pawlv1.NewPolicyServiceClient(conn),
		pawlv1.NewCommitterServiceClient(conn), pawlv1.NewNotifierServiceClient(conn),
		grpc_health_v1.NewHealthClient(conn), func() error { return nil },
	}
}

// Pages calls list with each page token in turn, starting with "". It ends after
// the last page or the first error.
func Pages[Page interface{ GetNextPageToken() string }](list func(token string) (Page, error)) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for token := ""; ; {
			page, err := list(token)
			token = page.GetNextPageToken()
			if !yield(page, err) || err != nil || token == "" {
				return
			}
		}
	}
}
