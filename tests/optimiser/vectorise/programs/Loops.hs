{-# LANGUAGE BangPatterns #-}

-- | Loops in which GHC leaves closures, calls or duplicated code. Each must be vectorised.
module Loops where

import Control.Monad (when)
import qualified Data.ByteString as B
import qualified Data.ByteString.Unsafe as B
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Storable.Mutable as SM
import qualified Data.Vector.Unboxed as U
import Foreign

products :: S.Vector Double -> S.Vector Double -> S.Vector Double
products a b = S.zipWith (*) a b

larger :: S.Vector Float -> S.Vector Float -> S.Vector Float
larger a b = S.zipWith (\x y -> if x > y then x - y else y * 2) a b

dot :: S.Vector Int16 -> S.Vector Int16 -> Int
dot a b = S.sum (S.zipWith (\x y -> fromIntegral x * fromIntegral y) a b)

apart :: S.Vector Word8 -> S.Vector Word8 -> Bool
apart a b = S.and (S.zipWith (/=) a b)

-- | The source may be part of the target, and is read lazily.
shifted :: SM.IOVector Int32 -> S.Vector Int32 -> IO ()
shifted target source = S.zipWithM_ (\x i -> SM.write target i (x + 1)) source (S.enumFromN 0 (SM.length target))

mismatches :: B.ByteString -> B.ByteString -> Int
mismatches a b = go 0 0
  where
    go !i !count
      | i >= min (B.length a) (B.length b) = count
      | otherwise = go (i + 1) (if B.unsafeIndex a i /= B.unsafeIndex b i then count + 1 else count)

saturated :: U.Vector Word8 -> U.Vector Word8 -> U.Vector Word8
saturated a b = U.zipWith (\x y -> if x + y < x then 255 else x + y) a b

lastDigits :: U.Vector Int32 -> U.Vector Int32
lastDigits a = U.map (`mod` 10) a

steps :: U.Vector Int -> Int
steps a = U.sum (U.map (\x -> if even x then x `shiftR` 1 else 3 * x + 1) a)

-- | The factor is not needed for an empty vector, so each iteration evaluates it.
scale :: Double -> SM.IOVector Double -> IO ()
scale factor v = go 0
  where
    go :: Int -> IO ()
    go i = when (i < SM.length v) (SM.modify v (* factor) i >> go (i + 1))
{-# NOINLINE scale #-}

floors :: U.Vector Double -> U.Vector Int
floors a = U.map floor a
