// Package client calls the APIs of a Pawl installation.
package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Client has the methods of all four services' APIs.
type Client struct {
	pawlv1.ScannerServiceClient
	pawlv1.PolicyServiceClient
	pawlv1.CommitterServiceClient
	pawlv1.NotifierServiceClient

	health    grpc_health_v1.HealthClient
	closeConn func() error
}

// New returns a client that uses an existing connection to the notifier, which forwards calls to the other services.
// The caller remains responsible for closing the connection.
func New(conn grpc.ClientConnInterface) *Client {
	return &Client{
		ScannerServiceClient:   pawlv1.NewScannerServiceClient(conn),
		PolicyServiceClient:    pawlv1.NewPolicyServiceClient(conn),
		CommitterServiceClient: pawlv1.NewCommitterServiceClient(conn),
		NotifierServiceClient:  pawlv1.NewNotifierServiceClient(conn),
		health:                 grpc_health_v1.NewHealthClient(conn),
		closeConn:              func() error { return nil },
	}
}

// Ping returns an error unless the installation answers and accepts the client's credential.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.health.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

// Close closes the connection that Dial made. It does nothing for a client that New returned.
func (c *Client) Close() error { return c.closeConn() }

// Pages iterates over the pages of a list method. It calls list with each page token in turn, starting with "", and
// stops after the last page or the first error.
func Pages[Page interface{ GetNextPageToken() string }](list func(token string) (Page, error)) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		token := ""
		for {
			page, err := list(token)
			token = page.GetNextPageToken()
			if !yield(page, err) {
				return
			}
			if err != nil || token == "" {
				return
			}
		}
	}
}
