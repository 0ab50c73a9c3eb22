{-# LANGUAGE BangPatterns #-}
-- Consumes an infinite stream for as many steps as the input specifies, in constant memory.
import Data.Bits
default (Int, Double)

data Stream a = Next a (Stream a)

unfold :: (a -> a) -> a -> Stream a
unfold step !x = Next x (unfold step (step x))

instance Functor Stream where
  fmap f (Next x rest) = Next (f x) (fmap f rest)

-- A top-level stream must be collected from the front while it is being consumed.
randoms :: Stream Int
randoms = unfold (\seed -> seed * 6364136223846793005 + 1442695040888963407) 42

total :: Int -> Int -> Stream Int -> Int
total 0 !sum _ = sum
total steps !sum (Next x rest) = total (steps - 1) (sum + x) rest

main = do
  steps <- readLn
  print (total steps 0 (fmap (\x -> shiftR x 40 .&. 255) randoms))
