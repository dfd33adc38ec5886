package world

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// LoseKeys takes keys from a bucket on all three servers and leaves no marker, as the loss of a file would.
func (c *NATSCluster) LoseKeys(bucket, keys string) {
	conn, err := nats.Connect(c.URL)
	Must(c.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	Must(c.t, err)
	Await(c.t, bucket+" has lost "+keys, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, "KV_"+bucket)
		return err == nil && stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+bucket+"."+keys)) == nil
	})
}
