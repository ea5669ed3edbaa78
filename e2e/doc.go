// Package e2e tests msgtrace from the outside, against real brokers: their
// recordings in fixtures, and a Mosquitto that the tests start.
package e2e
