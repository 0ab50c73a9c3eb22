{-# LANGUAGE CPP, MagicHash, UnboxedTuples #-}
-- SIMD primops. The native code generator has none, so it runs the same arithmetic on lists.
module Main (main) where

import Data.Int
import Data.Word
import GHC.Exts
import GHC.IO (IO (..))
import System.Mem (performGC)

floats :: ([Float], [Float]) -> Float -> IO [[Float]]
doubles :: Int -> [Double] -> [Double]
ints :: [Int32] -> [Int32] -> [[Int32]]
halves :: [Word16] -> [Word16]
bytes :: Int8 -> Int8 -> IO [Int8]

#ifdef __CMMC__
listOfFloats :: FloatX4# -> [Float]
listOfFloats v = case unpackFloatX4# v of (# a, b, c, d #) -> [F# a, F# b, F# c, F# d]
{-# NOINLINE listOfFloats #-}

data Held = Held FloatX4# FloatX4#

floats ([F# a, F# b, F# c, F# d], [F# e, F# f, F# g, F# h]) (F# extra) = do
  Held x y <- pure $! Held (packFloatX4# (# a, b, c, d #)) (packFloatX4# (# e, f, g, h #))
  performGC
  pure
    [ listOfFloats (plusFloatX4# x y), listOfFloats (minusFloatX4# x y), listOfFloats (timesFloatX4# x y),
      listOfFloats (divideFloatX4# x (broadcastFloatX4# extra)), listOfFloats (negateFloatX4# y),
      listOfFloats (insertFloatX4# x extra 2#) ]

-- More vectors than registers, with a scalar among them.
rotate :: Int -> DoubleX2# -> DoubleX2# -> Double# -> DoubleX2# -> DoubleX2# -> DoubleX2# -> DoubleX2# -> DoubleX2# -> DoubleX2#
rotate 0 a _ _ _ _ _ _ _ = a
rotate n a b k c d e f g = rotate (n - 1) b c k d e f g (plusDoubleX2# a (timesDoubleX2# b (broadcastDoubleX2# k)))
{-# NOINLINE rotate #-}

doubles n [D# a, D# b] = case unpackDoubleX2# (rotate n v v 0.5## v v v v v) of (# x, y #) -> [D# x, D# y]
  where
    v = packDoubleX2# (# a, b #)

ints as bs = [unpack (plusInt32X4# x y), unpack (timesInt32X4# x y), unpack (quotInt32X4# x y), unpack (remInt32X4# x y), unpack (negateInt32X4# x)]
  where
    x = pack (map fromIntegral as)
    y = pack (map fromIntegral bs)
    pack [I# a, I# b, I# c, I# d] = packInt32X4# (# a, b, c, d #)
    unpack v = case unpackInt32X4# v of (# a, b, c, d #) -> map fromIntegral [I# a, I# b, I# c, I# d]

halves list = case map fromIntegral list of
  [W# a, W# b, W# c, W# d, W# e, W# f, W# g, W# h] ->
    case unpackWord16X8# (quotWord16X8# (packWord16X8# (# a, b, c, d, e, f, g, h #)) (broadcastWord16X8# 7##)) of
      (# i, j, k, l, m, n, o, p #) -> map fromIntegral [W# i, W# j, W# k, W# l, W# m, W# n, W# o, W# p]

bytes first second = case (fromIntegral first, fromIntegral second) of
  (I# a, I# b) -> IO $ \s -> case newByteArray# 32# s of
    (# t, array #) -> case readInt8ArrayAsInt8X16# array 3# (writeInt8X16Array# array 1# (broadcastInt8X16# b) (setByteArray# array 0# 16# a t)) of
      (# u, v #) -> case unsafeFreezeByteArray# array (writeInt8X16Array# array 0# (plusInt8X16# v v) u) of
        (# w, frozen #) -> (# w, [fromIntegral (I# (indexInt8Array# frozen i)) | I# i <- [0 .. 15]] #)
#else
floats (x, y) extra =
  pure [zipWith (+) x y, zipWith (-) x y, zipWith (*) x y, map (/ extra) x, map negate y, take 2 x ++ extra : drop 3 x]
doubles n = map (\x -> let series = replicate 7 x ++ zipWith (\a b -> a + b * 0.5) series (tail series) in series !! n)
ints x y = [zipWith (+) x y, zipWith (*) x y, zipWith quot x y, zipWith rem x y, map negate x]
halves = map (`quot` 7)
bytes a b = pure (replicate 13 (a + a) ++ replicate 3 (b + b))
#endif
{-# NOINLINE floats #-}
{-# NOINLINE doubles #-}
{-# NOINLINE ints #-}
{-# NOINLINE halves #-}
{-# NOINLINE bytes #-}

main :: IO ()
main = do
  floats ([1.5, -2, 0.1, 1e30], [0.25, 7, -3, 1e30]) 3 >>= print
  print (doubles 40 [1, -0.3])
  print (ints [100, -100, maxBound, minBound] [7, 7, 2, -3])
  print (halves [0, 6, 7, 100, 32767, 32768, 50000, 65535])
  bytes 100 (-3) >>= print
