// Package bench has the benchmarks that span the whole program. They print
// tables: docs/performance.md says how to run them, and has their figures.
package bench
