-- Infinite lists that are defined in terms of themselves.
default (Int, Double)

primes :: [Int]
primes = 2 : filter isPrime [3, 5 ..]
  where isPrime n = all (\p -> n `mod` p /= 0) (takeWhile (\p -> p * p <= n) primes)

fibonacci = 0 : 1 : zipWith (+) fibonacci (tail fibonacci)

hamming = 1 : map (* 2) hamming `merge` map (* 3) hamming `merge` map (* 5) hamming
  where
    merge xs@(x : xs') ys@(y : ys') = case compare x y of
      LT -> x : merge xs' ys
      EQ -> x : merge xs' ys'
      GT -> y : merge xs ys'

pascal = iterate (\row -> zipWith (+) (0 : row) (row ++ [0])) [1]

main = do
  count <- readLn
  print (take 10 primes, primes !! count)
  print (fibonacci !! 90)
  print (take 12 hamming, hamming !! count)
  mapM_ print (take 5 pascal)
