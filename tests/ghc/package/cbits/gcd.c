long tally_gcd(long a, long b) { return b == 0 ? a : tally_gcd(b, a % b); }
