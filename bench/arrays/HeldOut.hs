{-# LANGUAGE BangPatterns #-}

-- | Kernels that the vectoriser has not been tuned on. One that it is tuned on later belongs in Kernels.hs.
module HeldOut where

import Control.Monad (forM_, when)
import Data.Array.IO (IOUArray, getBounds, readArray, writeArray)
import qualified Data.ByteString as B
import Data.Primitive.PrimArray (PrimArray, foldlPrimArray')
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Unboxed as U
import Foreign

changes :: U.Vector Int32 -> U.Vector Int32
changes a = U.zipWith (-) (U.drop 1 a) a

norm :: PrimArray Double -> Double
norm a = foldlPrimArray' (\total x -> total + x * x) 0 a

fold :: IOUArray Int Int16 -> IO ()
fold a = do
  (low, high) <- getBounds a
  forM_ [low .. high] $ \i -> do
    x <- readArray a i
    writeArray a i (if x > 125 then 250 - x else x + 1)

control :: B.ByteString -> Maybe Int
control s = B.findIndex (> 252) s

mask :: Word32 -> Ptr Word32 -> Ptr Word32 -> Int -> IO ()
mask !key !to !from !n = when (n > 0) $ do
  x <- peek from
  poke to (rotateL x 5 `xor` key)
  mask key (to `advancePtr` 1) (from `advancePtr` 1) (n - 1)

brighten :: S.Vector Word16 -> S.Vector Word16
brighten a = S.map (\x -> if x > 200 then 255 else x + 55) a

digits :: B.ByteString -> Int
digits s = B.foldl' (\n c -> if c >= 48 && c <= 57 then n + 1 else n) 0 s
