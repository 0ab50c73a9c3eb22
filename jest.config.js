module.exports = {
  roots: ['<rootDir>/tests'],
  testMatch: ['**/*.test.ts'],
  // The default leaves one core idle, which on two cores doubles the time.
  maxWorkers: '100%',
  testTimeout: 300_000,
  moduleNameMapper: { '^cmmc$': '<rootDir>/api/index.ts' },
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
};
