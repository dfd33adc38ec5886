// Package bus is the storage and messaging that the services share, built on NATS JetStream.
//
// A service calls Open once, and gets a Bus that offers:
//
//   - Tables. A Table holds small protobuf records of one type, by id. All tables together are the state. Each table
//     has one service that writes it, and writes use compare-and-set. See table.go.
//   - Views. A View is an in-memory copy of the state that follows every write. Services read from a view, and wait
//     on it for changes. See view.go.
//   - Blobs. A blob is an immutable message of any size, stored under the hash of its content. A record, usually
//     called a head, points to it by that id. Blobs that no record points to are deleted. See blob.go and gc.go.
//   - Leases. A lease lets one replica at a time do a piece of work. See lease.go.
//   - Jobs. A job is an id on a Queue, and means "look at this again". The handler reads from the state what there is
//     to do. Work that keeps failing is parked for a while. See queue.go, worker.go and parking.go.
//   - Events. An event records something that users are notified of. Events can be listed, followed, or consumed
//     through a durable Subscription. See events.go and subscription.go.
//
// The bus also shares preflight verdicts between replicas (verdicts.go), and carries the observations that agents
// send from their clusters (observations.go).
//
// The store is everything that NATS keeps for Pawl. One service, the scanner, is the store's owner: it creates the
// streams, collects garbage and repairs damage, so that no other service needs the NATS permissions for that.
// See streams.go, damage.go, repair.go and monitor.go.
package bus
