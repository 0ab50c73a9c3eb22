/* A dynamic array of words, and a hash table keyed by address. A zero-initialised value of either is empty. */

typedef struct {
  Word *base, *next, *limit;
} Vector;

static size_t getLength(const Vector *vector) { return (size_t)(vector->next - vector->base); }

NEVER_INLINE void growVector(Vector *vector, size_t extra) {
  size_t length = getLength(vector), capacity = 2 * length + extra + 16;
  vector->base = checkAllocation(realloc(vector->base, capacity * sizeof(Word)));
  vector->next = vector->base + length;
  vector->limit = vector->base + capacity;
}

ALWAYS_INLINE void pushVector(Vector *vector, Word word) {
  if (UNLIKELY(vector->next == vector->limit)) growVector(vector, 1);
  *vector->next++ = word;
}

static bool isEmpty(const Vector *vector) { return vector->next == vector->base; }
static Word popVector(Vector *vector) { return *--vector->next; }
static void clearVector(Vector *vector) { vector->next = vector->base; }

typedef struct {
  Word key, value;
} KeyValuePair;

typedef struct {
  KeyValuePair *buckets;
  size_t capacity, count;
} HashTable;

/* The bucket that holds `key`, or the empty bucket where it would be inserted. `key` must not be zero. */
static KeyValuePair *findBucket(const HashTable *table, Word key) {
  size_t index = (size_t)((uint64_t)key * 0x9e3779b97f4a7c15u >> 32);
  for (;; index++) {
    KeyValuePair *bucket = &table->buckets[index & (table->capacity - 1)];
    if (bucket->key == key || bucket->key == 0) return bucket;
  }
}

/* Returns zero if `key` is absent. */
static Word lookUpKey(const HashTable *table, Word key) {
  return table->count == 0 ? 0 : findBucket(table, key)->value;
}

NEVER_INLINE void rehashTable(HashTable *table) {
  HashTable old = *table;
  table->capacity = old.capacity == 0 ? 16 : 2 * old.capacity;
  table->buckets = checkAllocation(calloc(table->capacity, sizeof(KeyValuePair)));
  for (size_t i = 0; i < old.capacity; i++) {
    if (old.buckets[i].key != 0) *findBucket(table, old.buckets[i].key) = old.buckets[i];
  }
  free(old.buckets);
}

/* Returns whether `key` is new. An existing value is not replaced. */
static bool insertKey(HashTable *table, Word key, Word value) {
  if (2 * table->count >= table->capacity) rehashTable(table);
  KeyValuePair *bucket = findBucket(table, key);
  if (bucket->key != 0) return false;
  *bucket = (KeyValuePair){key, value};
  table->count++;
  return true;
}

static void freeTable(HashTable *table) {
  free(table->buckets);
  *table = (HashTable){0};
}
